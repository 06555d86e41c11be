package embedded

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	headsFile     = "heads"
	headsInterval = time.Second
)

// heads is what a data folder knows of its streams from outside them. Its file is a line of JSON and a line with its checksum.
type heads struct {
	// Reached is a sequence that each fact stream has stored. It lags a little while the server runs.
	Reached map[string]uint64 `json:"reached"`
	// Stopped is the fingerprint of each stream at the last clean stop.
	Stopped map[string]uint32 `json:"stopped,omitempty"`
}

func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.ChecksumIEEE(line))
}

func (h heads) encode() []byte {
	line, _ := json.Marshal(h) // It holds only numbers.
	return withChecksum(line)
}

// readHeads knows nothing if the file is missing, as it is in a folder of an earlier release, or damaged.
func readHeads(data string, logger *slog.Logger) (known heads, _ error) {
	path := filepath.Join(data, headsFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return heads{}, ignoreAbsence(err)
	}
	if line, _, _ := bytes.Cut(content, []byte("\n")); bytes.Equal(content, withChecksum(line)) && json.Unmarshal(line, &known) == nil {
		return known, nil
	}
	logger.Warn("the record of the logs' heads is damaged, and is made again from the logs", "file", path)
	_, err = stream{data: data}.setAside(path, content)
	return heads{}, err
}

// A headKeeper keeps the file of heads up to date while a server runs, apart from the writes themselves.
type headKeeper struct {
	data   string
	server *server.Server
	heads
	// created has every stream of the server. It tells one that was replaced on purpose from one that was cut.
	created map[string]time.Time
	saved   []byte
	stop    context.CancelFunc
	looking sync.WaitGroup
}

// keepHeads fails if the server has left out a stream of facts.
func keepHeads(data string, srv *server.Server, known heads, logger *slog.Logger) (*headKeeper, error) {
	k := &headKeeper{data: data, server: srv, heads: known, saved: known.encode()}
	k.look()
	for _, name := range listStreams(data) {
		if _, loaded := k.created[name]; loaded || (stream{data, name}).empty() {
			continue
		}
		if (stream{data, name}).holdsFacts() {
			// With no fingerprint, the next start examines every block.
			k.heads = heads{Reached: known.Reached}
			k.save()
			return nil, fmt.Errorf("the embedded NATS server cannot load stream %s: run the command again to have all its blocks examined", name)
		}
		logger.Warn("the embedded NATS server cannot load a stream, so it is left out", "stream", name)
	}
	ctx, cancel := context.WithCancel(context.Background())
	k.stop = cancel
	k.looking.Go(func() {
		for wait.For(ctx, headsInterval) == nil {
			// What was seen a moment ago is on disk by now, even if it was part of a batch.
			k.save()
			k.look()
		}
	})
	return k, nil
}

func (k *headKeeper) look() {
	account, err := k.server.JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true})
	if err != nil {
		return // The last look still holds.
	}
	reached, created := map[string]uint64{}, map[string]time.Time{}
	for _, detail := range account.Streams {
		name, last := detail.Name, detail.State.LastSeq
		if k.created == nil || k.created[name].Equal(detail.Created) {
			last = max(last, k.Reached[name])
		}
		if (stream{name: name}).holdsFacts() && last > 0 {
			reached[name] = last
		}
		created[name] = detail.Created
	}
	k.Reached, k.created = reached, created
}

// save may fail, as on a full disk: the file then lags further.
func (k *headKeeper) save() {
	if content := k.encode(); !bytes.Equal(content, k.saved) && replaceFile(filepath.Join(k.data, headsFile), content) == nil {
		k.saved = content
	}
}

// finish stops the server, and notes how that has left the streams.
func (k *headKeeper) finish(stopServer func()) {
	k.stop()
	k.looking.Wait()
	k.look()
	stopServer()
	k.Stopped = map[string]uint32{}
	for name := range k.created {
		k.Stopped[name] = stream{k.data, name}.fingerprint()
	}
	k.save()
}
