//go:build e2e && linux

package bench

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// The ceilings: what JetStream does with the same messages when nothing is done to them.

func streamOf(b *testing.B, server *logtest.Server, part string) jetstream.Stream {
	return logtest.Must(server.JetStream.Stream(b.Context(), "fleetfold_default_"+part))(b)
}

// readAll passes each message of a stream to take, through an ordered consumer.
func readAll(b *testing.B, stream jetstream.Stream, take func(jetstream.Msg)) {
	consumer := logtest.Must(stream.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{}))(b)
	messages := logtest.Must(consumer.Messages(jetstream.PullMaxMessages(4000)))(b)
	defer messages.Stop()
	for range stream.CachedInfo().State.Msgs {
		take(logtest.Must(messages.Next())(b))
	}
}

// bareRead returns the seconds that it takes to read a data folder's facts.
func bareRead(b *testing.B, data string) float64 {
	server := logtest.Open(b, data, eventlog.Options{})
	defer server.Folder.Close()
	began := time.Now()
	readAll(b, streamOf(b, server, "facts"), func(jetstream.Msg) {})
	return time.Since(began).Seconds()
}

// bareWrite stores a data folder's facts and decisions again, in full atomic batches, one at a time.
func bareWrite(b *testing.B, data string) (count int, seconds float64) {
	from, to := logtest.Open(b, data, eventlog.Options{}), logtest.Start(b)
	defer from.Folder.Close()
	defer to.Folder.Close()
	parts := []string{"facts"}
	for _, projection := range events.Projections() {
		if !projection.Optional() {
			parts = append(parts, string(projection))
		}
	}
	for _, part := range parts {
		stream := streamOf(b, from, part)
		var messages []*nats.Msg
		readAll(b, stream, func(msg jetstream.Msg) {
			header := nats.Header{}
			for name, values := range msg.Headers() {
				if strings.HasPrefix(name, "ce-") {
					header[name] = values
				}
			}
			messages = append(messages, &nats.Msg{Subject: msg.Subject(), Header: header, Data: msg.Data()})
		})
		logtest.Must(to.JetStream.CreateStream(b.Context(), stream.CachedInfo().Config))(b)
		began := time.Now()
		for batch := range slices.Chunk(messages, 1000) {
			logtest.Must(jetstreamext.PublishMsgBatch(b.Context(), to.JetStream, batch))(b)
		}
		count, seconds = count+len(messages), seconds+time.Since(began).Seconds()
	}
	return count, seconds
}
