package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// contentPolicy allows the page's own files and nothing else. Trusted types make the browser refuse
// any string as markup, so a hub's text can only ever be text.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Access says who may see the page and the API.
type Access struct {
	// Token, unless empty, is asked for as a bearer token or as the password of basic authentication.
	Token string
	// BehindProxy says that a proxy checks who asks.
	BehindProxy bool
	// Hosts are the names that a request may be for, besides localhost and addresses. Without any, a
	// token or a proxy lets every name in.
	Hosts []string
}

func (a Access) guard(next http.Handler) http.Handler {
	next = WithToken(a.Token, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if host := (&url.URL{Host: r.Host}).Hostname(); !a.allowsHost(host) {
			refuse(http.StatusMisdirectedRequest, "this server does not answer for %q: use its address, or start it with --allow-host", host).write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// WithToken asks for a token, unless that is empty.
func WithToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token == "" || hasToken(r, token) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="fleetfold", charset="UTF-8"`)
		refuse(http.StatusUnauthorized, "give the server's token as a bearer token, or as the password with any user name").write(w)
	})
}

// allowsHost stops a site that points its own name at this server. It cannot do that with an address.
func (a Access) allowsHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return true
	}
	if len(a.Hosts) == 0 {
		return a.Token != "" || a.BehindProxy
	}
	return slices.ContainsFunc(a.Hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

func hasToken(r *http.Request, token string) bool {
	_, given, _ := r.BasicAuth()
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = bearer
	}
	// Digests hide the token's length too.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}
