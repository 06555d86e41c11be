// Package apiserver makes the requests to a hub, and trims the objects in its answers. It decides nothing.
package apiserver

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

const (
	// requestTimeout is the API server's own default limit for anything but a watch.
	requestTimeout = time.Minute
	// pollTimeout is for discovery and probes, whose answers are small.
	pollTimeout = 15 * time.Second
)

// A Client is the bridge's connection to a hub. It is safe for concurrent use.
type Client struct {
	Host string
	// rest makes the reads, and dynamic the writes.
	rest    rest.Interface
	dynamic dynamic.Interface
}

// get begins a read. client-go would repeat one that fails for minutes, and hide the outage meanwhile.
func (a *Client) get(path ...string) *rest.Request {
	return a.rest.Get().AbsPath(path...).MaxRetries(0)
}

// fetch makes a read, and returns the answer's body.
func fetch(ctx context.Context, request *rest.Request, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error() // Unlike that of Raw, it has the server's own message.
}

// An Endpoint is where a hub serves one version of a kind.
type Endpoint struct {
	Kind events.Kind
	schema.GroupVersionResource
}

// A PermissionError names what the bridge may not do.
type PermissionError struct {
	Verb     string
	Resource schema.GroupResource
}

func (e *PermissionError) Error() string {
	return fmt.Sprintf("missing permission: verb %q on resource %q in API group %q", e.Verb, e.Resource.Resource, e.Resource.Group)
}

// explain turns a refusal into a [*PermissionError].
func (e Endpoint) explain(verb string, err error) error {
	if apierrors.IsForbidden(err) {
		return &PermissionError{verb, e.GroupResource()}
	}
	return err
}

// read begins a listing or a watch.
func (a *Client) read(e Endpoint, options metav1.ListOptions) *rest.Request {
	request := a.get(pathOf(e.GroupVersion()), e.Resource).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	switch {
	case !trim.MetadataOnly(e.Kind):
		return request
	case options.Watch:
		return request.SetHeader("Accept", acceptMetadata)
	}
	return request.SetHeader("Accept", acceptMetadataList)
}

// A server that cannot leave the payloads out may send whole objects.
const (
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

func pathOf(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}

// observeObject names the kind, which metadata and the items of a built-in kind's list lack.
func (e Endpoint) observeObject(o untyped.Object) *trim.Observation {
	o["apiVersion"], o["kind"] = e.GroupVersion().String(), e.Kind.Name()
	return trim.Observe(e.Kind, o, false)
}
