package k8sbridge

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/wait"
)

const discoveryTimeout = 15 * time.Second

// A survey is what one discovery found, as far as it concerns the bridge.
type survey struct {
	// endpoints are those of the kinds to record.
	endpoints map[events.Kind]endpoint
	// served has every kind if resources are recorded, and is empty otherwise.
	served map[events.Kind]events.ServedKind
	// failed holds the groups whose discovery failed. Their kinds are unknown, not absent.
	failed map[string]bool
}

func (a *apiServer) survey(ctx context.Context, settings events.Settings) (*survey, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	// A server that is starting answers discovery before it has loaded its CRDs.
	var status int
	if result := a.discovery.RESTClient().Get().AbsPath("/readyz").Do(ctx).StatusCode(&status); status >= http.StatusInternalServerError {
		return nil, fmt.Errorf("the API server is not ready: %w", result.Error())
	}
	groups, lists, err := a.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failures, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	return newSurvey(groups, lists, slices.Collect(maps.Keys(failures)), settings), nil
}

func newSurvey(groups []*metav1.APIGroup, lists []*metav1.APIResourceList, failures []schema.GroupVersion, settings events.Settings) *survey {
	found := &survey{endpoints: map[events.Kind]endpoint{}, served: map[events.Kind]events.ServedKind{}, failed: map[string]bool{}}
	for _, failure := range failures {
		found.failed[failure.Group] = true
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		if found.failed[group.Name] {
			continue
		}
		// Versions come in the server's order of preference.
		for _, version := range group.Versions {
			for _, resource := range resources[version.GroupVersion] {
				if subresource := strings.Contains(resource.Name, "/"); !subresource {
					found.add(schema.GroupVersion{Group: group.Name, Version: version.Version}, resource, settings)
				}
			}
		}
	}
	return found
}

func (s *survey) add(version schema.GroupVersion, resource metav1.APIResource, settings events.Settings) {
	kind := events.KindOf(version.Group, resource.Kind)
	if versions := s.served[kind].Versions; settings.RecordResources && !slices.Contains(versions, version.Version) {
		s.served[kind] = events.ServedKind{Kind: kind, Versions: append(versions, version.Version), Namespaced: resource.Namespaced}
	}
	_, chosen := s.endpoints[kind]
	var wanted bool
	if known := findHubKind(kind); known != nil {
		// KubeFleet prefers v1, which lacks fields that the rules read.
		wanted = !chosen || known.product == kubeFleet && version.Version == "v1beta1"
	} else {
		watchable := slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "watch")
		wanted = !chosen && watchable && recordsResource(settings, kind, version.Version)
	}
	if wanted {
		s.endpoints[kind] = endpoint{kind, version.WithResource(resource.Name)}
	}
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

// catalog lists the kinds served. Those of a group whose discovery failed stay as they were before.
func (s *survey) catalog(before events.Catalog) events.Catalog {
	served := maps.Clone(s.served)
	for _, entry := range before.Kinds {
		if s.failed[entry.Kind.Group()] {
			served[entry.Kind] = entry
		}
	}
	var catalog events.Catalog
	for _, kind := range slices.Sorted(maps.Keys(served)) {
		catalog.Kinds = append(catalog.Kinds, served[kind])
	}
	return catalog
}

// discover polls what the hub serves until ctx ends. A change is adopted only once a second poll
// finds the same, since CRDs are installed one by one: with half of them, an eviction would be
// judged as if its placement had no budget.
func (s *session) discover(ctx context.Context) {
	var previous, adopted *survey
	var failing bool
	for delay := time.Duration(0); wait.For(ctx, delay) == nil; {
		found, err := s.api.survey(ctx, s.config.Settings)
		if err != nil {
			if !failing && ctx.Err() == nil {
				s.log.Warn("cannot ask the hub what it serves; trying again", "server", s.api.host, "error", err)
			}
			failing, previous, delay = true, nil, s.pace.settling
			continue
		}
		if failing {
			s.log.Info("the hub answers again", "server", s.api.host)
		}
		failing, delay = false, s.pace.discovery
		switch {
		case reflect.DeepEqual(found, adopted):
		case reflect.DeepEqual(found, previous):
			adopted = found
			_ = s.post(ctx, func(at time.Time) error { return s.adopt(ctx, at, found) })
		default:
			delay = s.pace.settling
			if adopted == nil {
				// Listing can begin at once, since the kinds that were not found stay listing meanwhile.
				_ = s.post(ctx, func(at time.Time) error { return s.startWatchers(ctx, at, found) })
			}
		}
		previous = found
	}
}

// adopt brings the watchers, the coverage and the catalog in line with a settled survey.
func (s *session) adopt(ctx context.Context, at time.Time, found *survey) error {
	if err := s.startWatchers(ctx, at, found); err != nil {
		return err
	}
	var absent []events.KindCoverage
	var unknown []events.Kind
	for _, kind := range slices.Sorted(maps.Keys(s.recorder.coverage)) {
		if _, served := found.endpoints[kind]; served {
			continue
		}
		if found.failed[kind.Group()] && (findHubKind(kind) != nil || s.config.Settings.RecordResources) {
			unknown = append(unknown, kind)
			continue
		}
		if s.stopWatcher(kind) {
			s.log.Warn("the hub no longer serves a kind", "kind", kind)
		}
		absent = append(absent, events.KindCoverage{Kind: kind, State: events.Absent})
	}
	if len(unknown) > 0 {
		s.log.Warn("the hub's discovery fails for some kinds, so it is unknown whether it serves them", "kinds", unknown)
	}
	return s.recorder.cover(at, absent...)
}

// startWatchers marks the kinds that are new, or served elsewhere now, as listing in one fact, so
// that no projection sees one of them without the others.
func (s *session) startWatchers(ctx context.Context, at time.Time, found *survey) error {
	var listing []events.KindCoverage
	for _, kind := range slices.Sorted(maps.Keys(found.endpoints)) {
		if running, ok := s.watchers[kind]; ok && running.endpoint == found.endpoints[kind] {
			continue
		}
		s.stopWatcher(kind)
		s.startWatcher(ctx, found.endpoints[kind])
		if s.recorder.coverage[kind].State != events.Listing {
			listing = append(listing, events.KindCoverage{Kind: kind, State: events.Listing, Reason: "the hub has begun to serve it"})
		}
	}
	if err := s.recorder.cover(at, listing...); err != nil || !s.config.Settings.RecordResources {
		return err
	}
	s.catalog = found.catalog(s.catalog)
	return s.recorder.state(at, s.catalog)
}
