package k8sbridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// requestTimeout is the API server's own default limit for anything but a watch.
const requestTimeout = time.Minute

// An apiServer is the bridge's connection to a hub. It is safe for concurrent use.
type apiServer struct {
	host      string
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
}

var silenceKlog = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

func connect(kubeconfig, contextName string) (*apiServer, error) {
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
	// Each kind has one request in flight at most. The default limit of 5 a second would only delay listings.
	config.QPS = -1
	config.UserAgent, config.WarningHandler = "fleetfold", rest.NoWarnings{}

	api := &apiServer{host: config.Host}
	client, err := rest.HTTPClientFor(config)
	if err == nil {
		api.dynamic, err = newDynamic(config, client)
	}
	if err == nil {
		api.metadata, err = metadata.NewForConfigAndClient(config, client)
	}
	if err == nil {
		api.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, client)
	}
	if err != nil {
		return nil, fmt.Errorf("set up the connection to %s: %w", config.Host, err)
	}
	return api, nil
}

func newDynamic(config *rest.Config, client *http.Client) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = quickSerializers{config.NegotiatedSerializer}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, client)
	return dynamic.New(restClient), err
}

// An endpoint is where a hub serves one version of a kind.
type endpoint struct {
	kind events.Kind
	schema.GroupVersionResource
}

// metadataOnly reports whether the log keeps nothing of the kind's objects but metadata.
func (e endpoint) metadataOnly() bool {
	return findHubKind(e.kind) == nil && e.kind != kube.KindSecret && e.kind != kube.KindCRD
}

// A permissionError names what the bridge may not do.
type permissionError struct {
	verb     string
	resource schema.GroupResource
}

func (e *permissionError) Error() string {
	return fmt.Sprintf("missing permission: verb %q on resource %q in API group %q", e.verb, e.resource.Resource, e.resource.Group)
}

// explain turns a refusal into a [*permissionError].
func (e endpoint) explain(verb string, err error) error {
	if apierrors.IsForbidden(err) {
		return &permissionError{verb, e.GroupResource()}
	}
	return err
}

// list passes each page of a consistent listing to take, and returns the listing's resourceVersion.
func (a *apiServer) list(ctx context.Context, e endpoint, options metav1.ListOptions, take func([]*observation) error) (string, error) {
	options.Limit = 500
	if e.kind == events.KindClusterResourceSnapshot || e.kind == events.KindResourceSnapshot {
		options.Limit = 50 // Each may be close to a megabyte until it is trimmed.
	}
	for {
		page, meta, err := a.page(ctx, e, options)
		if err != nil {
			return "", e.explain("list", err)
		}
		if err := take(page); err != nil {
			return "", err
		}
		if options.Continue = meta.GetContinue(); options.Continue == "" {
			return meta.GetResourceVersion(), nil
		}
	}
}

func (a *apiServer) page(ctx context.Context, e endpoint, options metav1.ListOptions) ([]*observation, metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var page []*observation
	if e.metadataOnly() {
		list, err := a.metadata.Resource(e.GroupVersionResource).List(ctx, options)
		if err != nil {
			return nil, nil, err
		}
		for i := range list.Items {
			seen, err := e.observe(&list.Items[i])
			if err != nil {
				return nil, nil, err
			}
			page = append(page, seen)
		}
		return page, list, nil
	}
	list, err := a.dynamic.Resource(e.GroupVersionResource).List(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range list.Items {
		page = append(page, e.observeObject(item.Object))
	}
	return page, list, nil
}

// probe returns the resourceVersion that a kind has reached on the hub.
func (a *apiServer) probe(ctx context.Context, e endpoint) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := a.metadata.Resource(e.GroupVersionResource).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", e.explain("list", err)
	}
	return list.ResourceVersion, nil
}

// watch asks for the changes after a resourceVersion, and for the server to end the watch after a time.
func (a *apiServer) watch(ctx context.Context, e endpoint, after string, lasting time.Duration) (watch.Interface, error) {
	options := metav1.ListOptions{ResourceVersion: after, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lasting.Seconds()))}
	open := a.dynamic.Resource(e.GroupVersionResource).Watch
	if e.metadataOnly() {
		open = a.metadata.Resource(e.GroupVersionResource).Watch
	}
	stream, err := open(ctx, options)
	return stream, e.explain("watch", err)
}

// observe takes in an object from either client.
func (e endpoint) observe(from runtime.Object) (*observation, error) {
	o, err := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	if err != nil {
		return nil, err
	}
	return e.observeObject(o), nil
}

// observeObject names the kind, which metadata and the items of a built-in kind's list lack.
func (e endpoint) observeObject(o object) *observation {
	o["apiVersion"], o["kind"] = e.GroupVersion().String(), e.kind.Name()
	return observe(e.kind, o, false)
}

// revisionOf returns a resourceVersion as a number, or 0. Those of one kind can be compared.
func revisionOf(resourceVersion string) uint64 {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return revision
}
