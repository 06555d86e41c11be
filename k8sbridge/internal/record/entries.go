package record

import (
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// An Entry describes the last fact about an object that exists.
type Entry struct {
	trim.Digests
	UID       string
	Heartbeat events.Heartbeat
	at        time.Time
}

// Entries are those of one kind. Each is packed into one string, which begins with its key. That takes
// half the memory of a struct, and is nearly no work for the garbage collector.
type Entries map[string]string

func keyOf(ref events.Ref) *codec.Encoder {
	key := codec.NewEncoder(make([]byte, 0, 192))
	key.Raw([]byte(ref.Namespace))
	key.Raw([]byte(ref.Name))
	return key
}

// storedKey returns an object's key in the memory of its entry, if it has one.
func (e Entries) storedKey(ref events.Ref) string {
	key := keyOf(ref).Bytes()
	if packed, exists := e[string(key)]; exists {
		return packed[:len(key)]
	}
	return string(key)
}

func (e Entries) put(ref events.Ref, last Entry) {
	record := keyOf(ref)
	keySize := len(record.Bytes())
	record.Raw([]byte(last.UID))
	record.Raw([]byte(last.Heartbeat))
	record.Raw(last.Content[:])
	record.Raw(last.Usage[:])
	for _, n := range [...]int64{int64(last.Revision), last.Stamp, last.at.Unix(), int64(last.at.Nanosecond())} { //nolint:gosec // It is turned back.
		record.Int64(n)
	}
	packed := string(record.Bytes())
	e[packed[:keySize]] = packed
}

func (e Entries) remove(ref events.Ref) { delete(e, string(keyOf(ref).Bytes())) }

func (e Entries) get(ref events.Ref) (last Entry, exists bool) {
	packed, exists := e[string(keyOf(ref).Bytes())]
	if exists {
		_, last = unpack(packed)
	}
	return last, exists
}

// All yields the entries in no order.
func (e Entries) All() iter.Seq2[events.NamespacedName, Entry] {
	return func(yield func(events.NamespacedName, Entry) bool) {
		for _, packed := range e {
			if !yield(unpack(packed)) {
				return
			}
		}
	}
}

func unpack(packed string) (name events.NamespacedName, last Entry) {
	record := codec.NewDecoder([]byte(packed))
	name = events.NamespacedName{Namespace: string(record.Raw()), Name: string(record.Raw())}
	last.UID, last.Heartbeat = string(record.Raw()), events.Heartbeat(record.Raw())
	copy(last.Content[:], record.Raw())
	copy(last.Usage[:], record.Raw())
	last.Revision, last.Stamp = uint64(record.Int64()), record.Int64() //nolint:gosec // It was turned.
	last.at = time.Unix(record.Int64(), record.Int64()).UTC()
	return name, last
}
