package apiserver

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // It registers the auth-provider of that name.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

var silenceKlog = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// Connect loads a kubeconfig, and makes no request.
func Connect(kubeconfig, contextName string, log *slog.Logger) (*Client, error) {
	silenceKlog()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && kubeconfig != "":
		return nil, fmt.Errorf("the kubeconfig %s names no hub: it needs a current context, or --context", kubeconfig)
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no hub is configured: pass --kubeconfig, set KUBECONFIG, or run in a pod with a service account")
	case err != nil:
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	config = dynamic.ConfigFor(config)
	config.AcceptContentTypes = runtime.ContentTypeJSON
	// Each kind has one request in flight at most. The default limit of 5 a second would only delay listings.
	config.QPS = -1
	config.UserAgent, config.WarningHandler = "fleetfold", rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return newThrottle(next) })
	if config.AuthConfigPersister != nil {
		config.AuthConfigPersister = tokenSaver{config.AuthConfigPersister, log}
	}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the connection to %s: %w", config.Host, err)
	}
	return &Client{Host: config.Host, rest: client, dynamic: dynamic.New(client)}, nil
}

// A tokenSaver writes refreshed tokens to the kubeconfig if it can. client-go would throw away
// those that it cannot write, as in a mounted Secret, though the old refresh token may be spent.
type tokenSaver struct {
	kubeconfig rest.AuthProviderConfigPersister
	log        *slog.Logger
}

// Persist implements [rest.AuthProviderConfigPersister].
func (s tokenSaver) Persist(tokens map[string]string) error {
	if err := s.kubeconfig.Persist(tokens); err != nil {
		s.log.Warn("the refreshed tokens cannot be saved in the kubeconfig, so they last only until the bridge stops", "error", err)
	}
	return nil
}
