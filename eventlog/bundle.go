package eventlog

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/plain"
)

const (
	headerSegment = "Fleetfold-Segment"
	// shelves is how many ways the names are divided. A change needs a new bundleFormat.
	shelves = 512
)

var bundleFormat = fmt.Sprintf("1.%08x", crc32.ChecksumIEEE([]byte(plain.Layout(reflect.TypeFor[events.Origin]()))))

// A segment is a stretch of a decision stream. The index has a bundle of it on each shelf.
type segment struct {
	Format string `json:"format"`
	// After is the sequence before its first decision, and Through is its last.
	After   uint64 `json:"after"`
	Through Cursor `json:"through"`
}

// shelfOf returns where the index keeps the decisions on a subject, or on all that match a filter.
// It reports false for a filter that leaves the entity or the name open.
func shelfOf(subject string) (int, bool) {
	// PROJECTION.ENTITY.NAMESPACE.NAME, and whatever follows.
	tokens := strings.SplitN(subject, ".", 5)
	if len(tokens) < 4 {
		return 0, false
	}
	entityAndName := tokens[1] + "." + tokens[3]
	return int(crc32.ChecksumIEEE([]byte(entityAndName)) % shelves), !strings.ContainsAny(entityAndName, "*>")
}

func (d *Decisions) shelfSubject(shelf string) string {
	return d.hub.indexPrefix() + string(d.projection) + "." + shelf
}

// A bundle is all the decisions of one segment that belong on one shelf. It may be empty.
type bundle struct {
	records plain.Encoder
	count   int
}

func (b *bundle) add(decision StoredDecision) {
	b.records.Value(&decision.Sequence)
	b.records.Value(&decision.Origin)
	b.records.String(decision.Type)
	b.records.String(decision.Subject)
	b.records.Raw(decision.Data)
	b.count++
}

// The options are valid, so neither constructor fails.
var (
	bundleEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return encoder
	})
	bundleDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxInflated))
		return decoder
	})
)

func (d *Decisions) bundleMessage(s segment, shelf int, b *bundle) (*nats.Msg, error) {
	description, err := events.Marshal(s)
	msg := nats.NewMsg(d.shelfSubject(strconv.Itoa(shelf)))
	msg.Header.Set(headerSegment, string(description))
	msg.Data = bundleEncoder().EncodeAll(b.records.Bytes(), nil)
	return msg, err
}

// segmentOf reports false for a bundle that is damaged or of another format.
func segmentOf(msg *message) (s segment, ok bool) {
	err := json.Unmarshal([]byte(msg.header.Get(headerSegment)), &s)
	return s, err == nil && s.Format == bundleFormat
}

// unbundle returns those of a bundle's decisions that keep holds for.
func unbundle(payload []byte, keep func(StoredDecision) bool) (decisions []StoredDecision, _ error) {
	data, err := bundleDecoder().DecodeAll(payload, nil)
	if err != nil {
		return nil, err
	}
	records := plain.NewDecoder(data)
	for records.More() {
		var decision StoredDecision
		records.Value(&decision.Sequence)
		records.Value(&decision.Origin)
		decision.Type, decision.Subject = records.String(), records.String()
		if raw := records.Raw(); keep(decision) {
			decision.Data = append([]byte(nil), raw...)
			decisions = append(decisions, decision)
		}
	}
	return decisions, records.Err()
}

// matches reports whether a subject is one of those that a filter with NATS wildcards selects.
func matches(filter, subject string) bool {
	for {
		wanted, restOfFilter, filterGoesOn := strings.Cut(filter, ".")
		token, restOfSubject, subjectGoesOn := strings.Cut(subject, ".")
		switch {
		case wanted == ">":
			return true
		case wanted != "*" && wanted != token:
			return false
		case !filterGoesOn || !subjectGoesOn:
			return filterGoesOn == subjectGoesOn
		}
		filter, subject = restOfFilter, restOfSubject
	}
}
