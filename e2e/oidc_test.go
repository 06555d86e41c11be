//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

const oidcClient = "fleetfold"

var base64URL = base64.RawURLEncoding.EncodeToString

// An issuer is the OpenID provider that the hubs trust. Each of its refresh tokens works once.
type issuer struct {
	*httptest.Server
	key *ecdsa.PrivateKey
	// authority is the file of its certificate.
	authority string
	// users has the user of each unspent refresh token.
	users sync.Map
}

func sharedIssuer(t testing.TB) *issuer {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.issuer == nil {
		shared.issuer = startIssuer(t)
	}
	return shared.issuer
}

// flags make an API server trust the issuer.
func (i *issuer) flags() []string {
	return []string{
		"--oidc-issuer-url", i.URL, "--oidc-ca-file", i.authority, "--oidc-client-id", oidcClient,
		"--oidc-signing-algs", "ES256", "--oidc-username-prefix", "-",
	}
}

func startIssuer(t testing.TB) *issuer {
	i := &issuer{key: logtest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)}
	point := logtest.Must(i.key.PublicKey.Bytes())(t)
	routes := http.NewServeMux()
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answerJSON(w, `{"issuer":"%[1]s","jwks_uri":"%[1]s/keys","token_endpoint":"%[1]s/token"}`, i.URL)
	})
	routes.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		answerJSON(w, `{"keys":[{"kty":"EC","crv":"P-256","x":%q,"y":%q}]}`, base64URL(point[1:33]), base64URL(point[33:]))
	})
	routes.HandleFunc("/token", i.refresh)
	i.Server = httptest.NewUnstartedServer(routes)
	i.Config.ErrorLog = unlogged
	i.StartTLS()
	i.authority = filepath.Join(shared.dir, "issuer.crt")
	logtest.Check(t, os.WriteFile(i.authority, authorityOf(i.Server), 0o600))
	return i
}

func answerJSON(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, format, args...)
}

func (i *issuer) refresh(w http.ResponseWriter, r *http.Request) {
	user, known := i.users.LoadAndDelete(r.FormValue("refresh_token"))
	if !known {
		http.Error(w, "the refresh token is spent", http.StatusBadRequest)
		return
	}
	token, err := i.idToken(user.(string), time.Hour)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	answerJSON(w, `{"access_token":"unused","id_token":%q,"refresh_token":%q}`, token, i.refreshToken(user.(string)))
}

func (i *issuer) refreshToken(user string) string {
	token := rand.Text()
	i.users.Store(token, user)
	return token
}

func (i *issuer) idToken(user string, lasting time.Duration) (string, error) {
	claims := fmt.Appendf(nil, `{"iss":%q,"aud":%q,"sub":%q,"exp":%d}`, i.URL, oidcClient, user, time.Now().Add(lasting).Unix())
	signed := base64URL([]byte(`{"alg":"ES256"}`)) + "." + base64URL(claims)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, i.key, digest[:])
	if err != nil {
		return "", err
	}
	return signed + "." + base64URL(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)), nil
}

// oidcKubeconfig has the oidc auth-provider. Its ID token has expired, so a client has to refresh it.
func (r *rig) oidcKubeconfig() string {
	i := sharedIssuer(r.t)
	return r.hub.Kubeconfig(r.t, "", func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url":                 i.URL,
			"idp-certificate-authority-data": base64.StdEncoding.EncodeToString(authorityOf(i.Server)),
			"client-id":                      oidcClient,
			"id-token":                       logtest.Must(i.idToken(serviceAccount, -time.Hour))(r.t),
			"refresh-token":                  i.refreshToken(serviceAccount),
		}}}
	})
}
