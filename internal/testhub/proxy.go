//go:build unix

package testhub

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetfold/fleetfold/internal/logtest"
)

// A Proxy stands in front of a hub, to cause faults that a real server cannot be made to show on demand.
type Proxy struct {
	hub         *Hub
	server      *httptest.Server
	upstream    atomic.Pointer[httputil.ReverseProxy]
	interceptor atomic.Pointer[Interceptor]
}

// An Interceptor handles a request in the hub's place. It may pass it on to the hub.
type Interceptor func(w http.ResponseWriter, r *http.Request, hub http.Handler)

// Proxy starts a proxy that passes everything on, until the test ends.
func (h *Hub) Proxy(t testing.TB) *Proxy {
	t.Helper()
	p := &Proxy{hub: h}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := *p.interceptor.Load(); intercept != nil {
			intercept(w, r, p.upstream.Load())
		} else {
			p.upstream.Load().ServeHTTP(w, r)
		}
	}))
	p.Intercept(nil)
	p.PointAt(t, h)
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

// Kubeconfig is as [Hub.Kubeconfig], but leads through the proxy.
func (p *Proxy) Kubeconfig(t testing.TB, user string) string {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p.hub.writeKubeconfig(t, &clientcmdapi.Cluster{Server: p.server.URL, CertificateAuthorityData: authority}, user)
}

// Intercept sets the interceptor for later requests. Nil passes them all on.
func (p *Proxy) Intercept(intercept Interceptor) { p.interceptor.Store(&intercept) }

// PointAt sends later requests to another hub, as a load balancer would, without a client's noticing.
func (p *Proxy) PointAt(t testing.TB, h *Hub) {
	t.Helper()
	upstream := httputil.NewSingleHostReverseProxy(logtest.Must(url.Parse(h.config.Host))(t))
	upstream.Transport = logtest.Must(rest.TransportFor(rest.AnonymousClientConfig(h.config)))(t)
	upstream.FlushInterval, upstream.ErrorLog = -1, unlogged
	p.upstream.Store(upstream)
}
