package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
)

// Kubernetes 1.27 to 1.29 serve aggregated discovery as v2beta1, which has the same fields.
const (
	acceptJSON      = "application/json"
	acceptDiscovery = acceptJSON + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
		acceptJSON + ";g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList," + acceptJSON
)

// An aggregatedGroup is what is read of a group in aggregated discovery. client-go's own reader would
// bring in every type of Kubernetes, which is a third of the build and half of the program's start.
type aggregatedGroup struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Versions []struct {
		Version   string `json:"version"`
		Freshness string `json:"freshness"`
		Resources []struct {
			Resource     string                  `json:"resource"`
			Scope        string                  `json:"scope"`
			Verbs        []string                `json:"verbs"`
			ResponseKind metav1.GroupVersionKind `json:"responseKind"`
		} `json:"resources"`
	} `json:"versions"`
}

// A discoveryRead asks a hub what it serves. Unlike client-go's discovery it asks only about the
// groups that matter, which on most hubs takes one request.
type discoveryRead struct {
	api *Client
	// everything is set if all groups matter, and not only the products'.
	everything bool

	versions []servedVersion
	failed   map[string]bool
	requests int
}

// A servedVersion is one of an API group. Those of a group come in the server's order of preference.
type servedVersion struct {
	schema.GroupVersion
	resources []metav1.APIResource
}

// Survey also returns how many requests it took, apart from the one for readiness.
func (a *Client) Survey(ctx context.Context, settings events.Settings, onlyIfReady bool) (_ *Survey, requests int, _ error) {
	if onlyIfReady {
		if err := a.checkReady(ctx); err != nil {
			return nil, 0, err
		}
	}
	read := &discoveryRead{api: a, everything: settings.RecordResources, failed: map[string]bool{}}
	if err := read.readGroups(ctx); err != nil {
		return nil, 0, err
	}
	if read.everything {
		read.readGroup(ctx, &metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: "v1", Version: "v1"}}})
	}
	return newSurvey(read.versions, read.failed, settings), read.requests, nil
}

// checkReady passes a server that does not let the bridge ask.
func (a *Client) checkReady(ctx context.Context) error {
	_, err := fetch(ctx, a.get("/readyz"), pollTimeout)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered:
		return err
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsNotFound(err):
		return nil
	}
	return fmt.Errorf("the API server is not ready: %w", err)
}

func (d *discoveryRead) readGroups(ctx context.Context) error {
	var answer struct {
		Kind string `json:"kind"`
		// Items are those of aggregated discovery. Without it, Groups only names the versions.
		Items  []aggregatedGroup  `json:"items"`
		Groups []*metav1.APIGroup `json:"groups"`
	}
	if err := d.fetch(ctx, "/apis", acceptDiscovery, &answer); err != nil {
		return err
	}
	if answer.Kind != "APIGroupDiscoveryList" && answer.Kind != "APIGroupList" {
		return errors.New("the answer to /apis is not a list of API groups")
	}
	for _, group := range answer.Items {
		if d.wants(group.Metadata.Name) {
			d.takeAggregated(group)
		}
	}
	for _, group := range answer.Groups {
		if group != nil && d.wants(group.Name) {
			d.readGroup(ctx, group)
		}
	}
	return nil
}

func (d *discoveryRead) takeAggregated(group aggregatedGroup) {
	for _, each := range group.Versions {
		if each.Freshness == "Stale" {
			d.failed[group.Metadata.Name] = true
		}
		version := servedVersion{GroupVersion: schema.GroupVersion{Group: group.Metadata.Name, Version: each.Version}}
		for _, r := range each.Resources {
			// One without a kind has only subresources.
			if r.ResponseKind.Kind != "" {
				version.resources = append(version.resources, metav1.APIResource{Name: r.Resource, Kind: r.ResponseKind.Kind, Namespaced: r.Scope == "Namespaced", Verbs: r.Verbs})
			}
		}
		d.versions = append(d.versions, version)
	}
}

func (d *discoveryRead) wants(group string) bool { return d.everything || isProductGroup(group) }

func (d *discoveryRead) readGroup(ctx context.Context, group *metav1.APIGroup) {
	for _, served := range group.Versions {
		version, list := schema.GroupVersion{Group: group.Name, Version: served.Version}, &metav1.APIResourceList{}
		if d.fetch(ctx, pathOf(version), acceptJSON, list) != nil || list.GroupVersion != served.GroupVersion {
			d.failed[group.Name] = true
			return
		}
		d.versions = append(d.versions, servedVersion{version, list.APIResources})
	}
}

func (d *discoveryRead) fetch(ctx context.Context, path, accept string, into any) error {
	d.requests++
	body, err := fetch(ctx, d.api.get(path).SetHeader("Accept", accept), pollTimeout)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("read the answer to %s: %w", path, err)
	}
	return nil
}

// A Survey is what one discovery found, as far as it concerns the bridge.
type Survey struct {
	// Endpoints are those of the kinds to record.
	Endpoints map[events.Kind]Endpoint
	// served has every kind if resources are recorded, and is empty otherwise.
	served map[events.Kind]events.ServedKind
	// unknown has the products' kinds that are not hub kinds.
	unknown map[events.Kind]bool
	// Failed holds the groups whose discovery failed. Their kinds may or may not be served.
	Failed map[string]bool
}

func newSurvey(versions []servedVersion, failed map[string]bool, settings events.Settings) *Survey {
	found := &Survey{
		Endpoints: map[events.Kind]Endpoint{}, served: map[events.Kind]events.ServedKind{},
		unknown: map[events.Kind]bool{}, Failed: failed,
	}
	for _, version := range versions {
		for _, resource := range version.resources {
			if subresource := strings.Contains(resource.Name, "/"); !subresource && !failed[version.Group] {
				found.add(version.GroupVersion, resource, settings)
			}
		}
	}
	return found
}

func (s *Survey) add(version schema.GroupVersion, resource metav1.APIResource, settings events.Settings) {
	kind := events.KindOf(version.Group, resource.Kind)
	if isProductGroup(version.Group) && products.Find(kind) == nil {
		s.unknown[kind] = true
	}
	if versions := s.served[kind].Versions; settings.RecordResources && !slices.Contains(versions, version.Version) {
		s.served[kind] = events.ServedKind{Kind: kind, Versions: append(versions, version.Version), Namespaced: resource.Namespaced}
	}
	_, chosen := s.Endpoints[kind]
	var wanted bool
	if known := products.Find(kind); known != nil {
		wanted = !chosen || version.Version == known.Preferred
	} else {
		watchable := slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "watch")
		wanted = !chosen && watchable && recordsResource(settings, kind, version.Version)
	}
	if wanted {
		s.Endpoints[kind] = Endpoint{kind, version.WithResource(resource.Name)}
	}
}

func isProductGroup(group string) bool {
	return slices.ContainsFunc(products.All, func(p *product.Product) bool {
		return slices.ContainsFunc(p.Domains, func(domain string) bool { return strings.HasSuffix("."+group, "."+domain) })
	})
}

// recordsResource reports whether resource selection reads a kind that is not one of the hub's own.
func recordsResource(settings events.Settings, kind events.Kind, version string) bool {
	switch {
	case !settings.RecordResources, kind == "Event":
		return false
	case kind == "Namespace", kind == "Service", kind == kube.KindCRD:
		// These decide about other objects, even if they do not propagate themselves.
		return true
	}
	return !settings.SkipsKind(kind.Group(), version, kind.Name())
}

// Catalog lists the kinds served. Those of a group whose discovery failed stay as they were before.
func (s *Survey) Catalog(before events.Catalog) events.Catalog {
	served := maps.Clone(s.served)
	for _, entry := range before.Kinds {
		if s.Failed[entry.Kind.Group()] {
			served[entry.Kind] = entry
		}
	}
	return events.Catalog{Kinds: slices.SortedFunc(maps.Values(served), func(a, b events.ServedKind) int { return cmp.Compare(a.Kind, b.Kind) })}
}

// UnknownKinds is as [Survey.Catalog].
func (s *Survey) UnknownKinds(before events.UnknownKinds) events.UnknownKinds {
	unknown := maps.Clone(s.unknown)
	for _, kind := range before.Kinds {
		if s.Failed[kind.Group()] {
			unknown[kind] = true
		}
	}
	return events.UnknownKinds{Kinds: slices.Sorted(maps.Keys(unknown))}
}
