//go:build unix

package testhub

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// PatchAs sends a merge patch of a cluster-scoped object with a user's token, as the field manager "patcher". The hub may refuse it.
func (h *Hub) PatchAs(t testing.TB, token string, kind events.Kind, name, query, patch string) {
	t.Helper()
	config, resource := h.Anonymous(), definitionOf(kind).resource()
	config.BearerToken, config.UserAgent = token, "patcher/1"
	url := config.Host + path.Join("/apis", resource.Group, resource.Version, resource.Resource, name) + "?" + query
	request := logtest.Must(http.NewRequestWithContext(t.Context(), http.MethodPatch, url, strings.NewReader(patch)))(t)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	logtest.Check(t, logtest.Must(logtest.Must(rest.HTTPClientFor(config))(t).Do(request))(t).Body.Close()) //nolint:bodyclose // It is closed here.
}
