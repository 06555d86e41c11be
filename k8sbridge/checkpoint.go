package k8sbridge

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/plain"
)

// A checkpoint is a saved recollection. Without one, the last fact about each object has to be
// looked for all over the log.
const (
	// checkpointFormat rises with any change to the records below, or to what [digest] makes of an object.
	checkpointFormat = "1"
	// checkpointEvery is the least number of facts between two checkpoints.
	checkpointEvery = 10_000
	// checkpointRecord is how many objects a record holds.
	checkpointRecord = 8192
)

// checkpointDue spaces checkpoints out on a large hub, so that each fact bears the same small share of their cost.
func (r *recorder) checkpointDue(head events.Position) bool {
	return len(r.coverage) > 0 && head.Sequence-r.checkpointed >= max(checkpointEvery, uint64(r.size())/4) //nolint:gosec // A count is not negative.
}

func (r *recollection) size() (objects int) {
	for _, ofKind := range r.objects {
		objects += len(ofKind)
	}
	return objects
}

// checkpoint captures a recollection all of whose facts are stored. The function that it returns
// saves that, and may run while the recollection changes.
func (r *recollection) checkpoint(hub *eventlog.Hub, head events.Position) (save func(context.Context) error) {
	r.checkpointed = head.Sequence
	records := r.records()
	return func(ctx context.Context) error {
		return hub.SaveCheckpoint(ctx, head, checkpointFormat, func(yield func([]byte, error) bool) {
			for _, record := range records {
				if !yield(record.Bytes(), nil) {
					return
				}
			}
		})
	}
}

// records begins with one of all but the objects. Each of the others has a kind and some of its objects.
func (r *recollection) records() []*plain.Encoder {
	first := new(plain.Encoder)
	first.Int(r.size())
	first.Value(&r.stated)
	records := []*plain.Encoder{first}
	for _, kind := range slices.Sorted(maps.Keys(r.objects)) {
		count := 0
		for name, last := range r.objects[kind] {
			if count++; count%checkpointRecord == 1 {
				records = append(records, new(plain.Encoder))
				records[len(records)-1].String(string(kind))
			}
			record := records[len(records)-1]
			record.String(name.Namespace)
			record.String(name.Name)
			record.Raw([]byte(last.uid))
			record.Raw(last.content[:])
			record.Raw(last.usage[:])
			record.Value(&last.revision)
			record.String(string(last.heartbeat))
			record.Value(&last.at)
		}
	}
	return records
}

func readCheckpoint(records eventlog.Lines) (*recollection, error) {
	r, size := newRecollection(), -1
	for data, err := range records {
		if err != nil {
			return nil, err
		}
		record := plain.NewDecoder(data)
		if size < 0 {
			size = record.Int()
			record.Value(&r.stated)
		} else {
			r.readObjects(record)
		}
		if err := record.Err(); err != nil {
			return nil, err
		}
	}
	if r.size() != size {
		return nil, errors.New("the checkpoint is cut short")
	}
	// No checkpoint is made before the log has covered a kind.
	r.continued = true
	if settings, stated := r.stated[events.FactSubject(events.Settings{})]; stated {
		r.settings = events.Settings{}
		return r, json.Unmarshal([]byte(settings), &r.settings)
	}
	return r, nil
}

func (r *recollection) readObjects(record *plain.Decoder) {
	for kind := events.Kind(record.String()); record.More(); {
		ref := events.Ref{Kind: kind, Namespace: record.String(), Name: record.String()}
		last := recorded{uid: string(record.Raw())}
		copy(last.content[:], record.Raw())
		copy(last.usage[:], record.Raw())
		record.Value(&last.revision)
		last.heartbeat = events.Heartbeat(record.String())
		record.Value(&last.at)
		r.put(ref, last)
	}
}
