package record

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// A checkpoint is a saved state. Without one, the last fact about each object has to be
// looked for all over the log.
const (
	// checkpointEvery is the least number of facts between two checkpoints.
	checkpointEvery = 10_000
	// checkpointRecord is how many objects a record holds.
	checkpointRecord = 8192
)

// checkpointFormat follows the lists of what is kept by itself. Its number must rise with any change to
// the records below, or to how a digest is computed.
var checkpointFormat = sync.OnceValue(func() string {
	// Checkpoints of these lists were stored under the bare number.
	return strings.TrimSuffix("2-"+trim.Fingerprint(), "-49abd9a0e5dd169f")
})

// CheckpointDue spaces checkpoints out on a large hub, so that each fact bears the same small share of their cost.
// It waits for the end of a listing, unless that is long overdue.
func (r *Recorder) CheckpointDue(head events.Position) bool {
	since, size := head.Sequence-r.checkpointed, uint64(r.Size()) //nolint:gosec // A count is not negative.
	return len(r.Coverage) > 0 && since >= max(checkpointEvery, size/4) && (since >= 2*size || len(r.Listings) == 0)
}

// Size counts the objects.
func (r *State) Size() (objects int) {
	for _, ofKind := range r.Objects {
		objects += len(ofKind)
	}
	return objects
}

// Checkpoint captures a state all of whose facts are stored. The function that it returns
// saves that, and may run while the state changes.
func (r *State) Checkpoint(hub *eventlog.Hub, head events.Position) (save func(context.Context) error) {
	r.checkpointed = head.Sequence
	records := r.records()
	return func(ctx context.Context) error { return hub.SaveCheckpoint(ctx, head, checkpointFormat(), records) }
}

// records begins with one of all but the objects. Each of the others has a kind and some of its objects,
// and is encoded only when it is taken.
func (r *State) records() eventlog.Lines {
	first, entries := new(codec.Encoder), map[events.Kind][]string{}
	first.Int(r.Size())
	first.Value(&r.stated)
	for kind, ofKind := range r.Objects {
		entries[kind] = slices.AppendSeq(make([]string, 0, len(ofKind)), maps.Values(ofKind))
	}
	return func(yield func([]byte, error) bool) {
		more := yield(first.Bytes(), nil)
		for _, kind := range slices.Sorted(maps.Keys(entries)) {
			for some := range slices.Chunk(entries[kind], checkpointRecord) {
				more = more && yield(objectsRecord(kind, some), nil)
			}
		}
	}
}

func objectsRecord(kind events.Kind, entries []string) []byte {
	record := new(codec.Encoder)
	record.String(string(kind))
	for _, packed := range entries {
		name, last := unpack(packed)
		record.String(name.Namespace)
		record.String(name.Name)
		record.Raw([]byte(last.UID))
		record.Raw(last.Content[:])
		record.Raw(last.Usage[:])
		record.Value(&last.Revision)
		record.Value(&last.Stamp)
		record.String(string(last.Heartbeat))
		record.Value(&last.at)
	}
	return record.Bytes()
}

func readCheckpoint(records eventlog.Lines) (*State, error) {
	r, size := NewState(), -1
	for data, err := range records {
		if err != nil {
			return nil, err
		}
		record := codec.NewDecoder(data)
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
	if r.Size() != size {
		return nil, errors.New("the checkpoint is cut short")
	}
	// No checkpoint is made before the log has covered a kind.
	r.continued = true
	if settings, stated := r.stated[events.FactSubject(events.Settings{})]; stated {
		r.Settings = events.Settings{}
		return r, json.Unmarshal([]byte(settings), &r.Settings)
	}
	return r, nil
}

func (r *State) readObjects(record *codec.Decoder) {
	for kind := events.Kind(record.String()); record.More(); {
		ref := events.Ref{Kind: kind, Namespace: record.String(), Name: record.String()}
		last := Entry{UID: string(record.Raw())}
		copy(last.Content[:], record.Raw())
		copy(last.Usage[:], record.Raw())
		record.Value(&last.Revision)
		record.Value(&last.Stamp)
		last.Heartbeat = events.Heartbeat(record.String())
		record.Value(&last.at)
		r.put(ref, last)
	}
}
