//go:build e2e

package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// A hubProxy stands in front of a hub, to cause faults that a real server cannot be made to show on demand.
type hubProxy struct {
	server   *httptest.Server
	upstream atomic.Pointer[httputil.ReverseProxy]
	handler  atomic.Pointer[interceptor]
	// watches has a function that breaks each open watch, by its request.
	watches sync.Map
}

// An interceptor handles a request in the hub's place. It may pass it on to the hub.
type interceptor func(w http.ResponseWriter, r *http.Request, hub http.Handler)

// startProxy passes everything on, until the test ends.
func startProxy(t testing.TB, h *testhub.Hub) *hubProxy {
	t.Helper()
	p := &hubProxy{}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isWatch(r) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			r = r.WithContext(ctx)
			p.watches.Store(r, cancel)
			defer p.watches.Delete(r)
		}
		if intercept := *p.handler.Load(); intercept != nil {
			intercept(w, r, p.upstream.Load())
		} else {
			p.upstream.Load().ServeHTTP(w, r)
		}
	}))
	p.intercept(nil)
	p.pointAt(t, h)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, unlogged
	p.server.StartTLS()
	t.Cleanup(func() {
		p.server.CloseClientConnections()
		p.server.Close()
	})
	return p
}

// Clients that are killed or give up are what these tests are about.
var unlogged = log.New(io.Discard, "", 0)

// leadThrough edits a hub's kubeconfig.
func (p *hubProxy) leadThrough(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
	cluster.Server, cluster.CertificateAuthorityData = p.server.URL, authorityOf(p.server)
}

func authorityOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// intercept sets the interceptor for later requests. Nil passes them all on.
func (p *hubProxy) intercept(intercept interceptor) { p.handler.Store(&intercept) }

// breakWatches drops the open watches of a resource, so that their clients need not be waited for.
func (p *hubProxy) breakWatches(resource string) {
	for request, cancel := range p.watches.Range {
		if resourceOf(request.(*http.Request)) == resource {
			cancel.(context.CancelFunc)()
		}
	}
}

// pointAt sends later requests to another hub, as a load balancer would, without a client's noticing.
func (p *hubProxy) pointAt(t testing.TB, h *testhub.Hub) {
	t.Helper()
	upstream := httputil.NewSingleHostReverseProxy(logtest.Must(url.Parse(h.Anonymous().Host))(t))
	upstream.Transport = logtest.Must(rest.TransportFor(h.Anonymous()))(t)
	upstream.FlushInterval, upstream.ErrorLog = -1, unlogged
	p.upstream.Store(upstream)
}

// These handlers answer as an API server or a load balancer in trouble does. They are for an [interceptor].

// isWatch reports whether a request is for a watch.
func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

// resourceOf returns the resource that a request lists or watches.
func resourceOf(r *http.Request) string { return path.Base(r.URL.Path) }

// refuse answers with an error, and with a Retry-After of some seconds unless they are 0.
func refuse(code, retryAfter int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(retryAfter))
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, statusJSON(code, 0))
	}
}

// refuseInWatch accepts a watch and sends an error on it, as a server does whose cache is not ready.
func refuseInWatch(code, retryAfter int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		acceptWatch(w)
		fmt.Fprintf(w, `{"type":"ERROR","object":%s}`, statusJSON(code, retryAfter))
	}
}

func statusJSON(code, retryAfter int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":%q,"details":{"retryAfterSeconds":%d}}`,
		code, http.StatusText(code), retryAfter)
}

// endAtOnce accepts a watch and ends it cleanly.
func endAtOnce(w http.ResponseWriter, _ *http.Request) { acceptWatch(w) }

// staySilent accepts a watch, and neither sends anything nor ends it.
func staySilent(w http.ResponseWriter, r *http.Request) {
	acceptWatch(w)
	<-r.Context().Done()
}

// breakOnTime accepts a watch, and drops it at its timeout without finishing the answer.
func breakOnTime(w http.ResponseWriter, r *http.Request) {
	acceptWatch(w)
	seconds, _ := strconv.Atoi(r.URL.Query().Get("timeoutSeconds"))
	_ = wait.For(r.Context(), time.Duration(seconds)*time.Second)
	panic(http.ErrAbortHandler)
}

func acceptWatch(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).Flush()
}
