//go:build e2e && linux

package bench

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"golang.org/x/sync/errgroup"
	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/internal/products"
)

// The ceilings: what the servers do with the same messages when nothing is done to them.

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

// bareListing returns the seconds that an API server takes to send every kind in pages, all kinds at once.
func bareListing(b *testing.B, hub *testhub.Hub) float64 {
	config := logtest.Must(clientcmd.BuildConfigFromFlags("", hub.Kubeconfig(b, "")))(b)
	config.QPS, config.NegotiatedSerializer = -1, metainternalscheme.Codecs.WithoutConversion()
	client := logtest.Must(rest.UnversionedRESTClientFor(config))(b)
	next, began := regexp.MustCompile(`^[^"]+`), time.Now()
	var kinds errgroup.Group
	for _, known := range products.Kinds {
		version := cmp.Or(known.Preferred, strings.Fields(known.Versions)[0])
		kinds.Go(func() error {
			for token := []byte{}; token != nil; {
				request := client.Get().AbsPath("apis", known.Kind.Group(), version, known.Plural)
				page, err := request.Param("limit", "2000").Param("continue", string(token)).DoRaw(b.Context())
				if err != nil {
					return err
				}
				_, after, _ := bytes.Cut(page, []byte(`"continue":"`))
				token = next.Find(after)
			}
			return nil
		})
	}
	logtest.Check(b, kinds.Wait())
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
