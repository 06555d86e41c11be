package eventlog

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
)

const (
	headerEncoding = "Content-Encoding"
	encodingGzip   = "gzip"
	// headerRestored marks a fact that was copied from an archive, if it tells of a job that went on in the original store.
	headerRestored = "Fleetfold-Restored"
	// headerRoom is kept free of data for the attributes and transport headers.
	headerRoom = 8 << 10
	// maxInflated stops a damaged message from inflating without end. No hub holds such an object.
	maxInflated = 256 << 20
)

// A message is an event as a stream stores it.
type message struct {
	sequence uint64
	subject  string
	header   nats.Header
	payload  []byte
}

// pack makes a message whose payload is at most limit bytes, compressing the data only if it must.
func pack(subject string, header events.Header, data []byte, limit int64) (*nats.Msg, error) {
	msg := &nats.Msg{Subject: subject, Header: header, Data: data}
	if int64(len(data)) <= limit {
		return msg, nil
	}
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(data)
	if err := cmp.Or(err, w.Close()); err != nil {
		return nil, err
	}
	if int64(compressed.Len()) > limit || len(data) > maxInflated {
		return nil, fmt.Errorf("%d bytes are %w", len(data), ErrTooLarge)
	}
	msg.Header.Set(headerEncoding, encodingGzip)
	msg.Data = compressed.Bytes()
	return msg, nil
}

// data returns the event's exact data.
func (m *message) data() ([]byte, error) {
	switch encoding := m.header.Get(headerEncoding); encoding {
	case "":
		return m.payload, nil
	case encodingGzip:
		var data []byte
		r, err := gzip.NewReader(bytes.NewReader(m.payload))
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(r, maxInflated))
		}
		if err != nil {
			return nil, fmt.Errorf("inflate its data: %w", err)
		}
		return data, nil
	default:
		return nil, fmt.Errorf("its data has the unknown encoding %q", encoding)
	}
}
