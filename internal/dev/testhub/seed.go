//go:build unix

package testhub

import (
	"bytes"
	"io"
	"iter"
	"net/http"
	"path"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// etcd's default limits for one transaction are 128 operations and 1.5 MiB.
const seedCount, seedBytes = 128, 1 << 20

type etcdPut struct {
	Put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	} `json:"requestPut"`
}

// Seed writes objects of the hub's [Kinds] straight into etcd, which is many times faster than
// through the API server. They are not validated, and watchers see them as any other change.
func (h *Hub) Seed(t testing.TB, objects iter.Seq2[events.Ref, []byte]) {
	t.Helper()
	var (
		puts []etcdPut
		size int
	)
	for ref, object := range objects {
		var put etcdPut
		put.Put.Key = []byte(path.Join("/registry", ref.Kind.Group(), definitionOf(ref.Kind).resource().Resource, ref.Namespace, ref.Name))
		put.Put.Value = object
		puts, size = append(puts, put), size+len(object)
		if len(puts) == seedCount || size >= seedBytes {
			h.commit(t, puts)
			puts, size = nil, 0
		}
	}
	h.commit(t, puts)
}

func (h *Hub) commit(t testing.TB, puts []etcdPut) {
	t.Helper()
	body := logtest.Must(events.Marshal(struct {
		Success []etcdPut `json:"success"`
	}{puts}))(t)
	request := logtest.Must(http.NewRequestWithContext(background, http.MethodPost, loopback("http", h.etcdPort)+"/v3/kv/txn", bytes.NewReader(body)))(t)
	response, err := http.DefaultClient.Do(request)
	logtest.Check(t, err)
	defer response.Body.Close()
	if answer := logtest.Must(io.ReadAll(response.Body))(t); response.StatusCode != http.StatusOK {
		t.Fatalf("etcd refused %d objects: %s", len(puts), answer)
	}
}
