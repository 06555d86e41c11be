package k8sbridge

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// evictionKinds are those that a verdict rests on.
var evictionKinds = []events.Kind{events.KindClusterResourcePlacement, events.KindClusterResourceBinding, events.KindBudget, events.KindEviction}

type endpoints map[events.Kind]endpoint

// A reading is one object's state at a revision of the hub.
type reading struct {
	events.Ref
	// seen is nil if there was no such object.
	seen     *observation
	revision uint64
}

// A freshRead holds a placement, its budget and its bindings, read from the hub and not from a watch.
type freshRead struct {
	began    time.Time
	readings []reading
}

// binding returns nil if the read found no such binding.
func (f *freshRead) binding(name string) *observation {
	for _, read := range f.readings {
		if read.Kind == events.KindClusterResourceBinding && read.Name == name {
			return read.seen
		}
	}
	return nil
}

// A horizon knows how recent the log's objects are, so that neither a watch event nor a reading
// can put an older state over a newer one.
type horizon struct {
	// watched is the revision up to which each kind's watch has been taken in.
	watched map[events.Kind]uint64
	// read has the objects that a reading has taken further.
	read map[events.Ref]uint64
	// parents gives each binding's placement.
	parents map[string]string
}

func newHorizon() horizon {
	return horizon{watched: map[events.Kind]uint64{}, read: map[events.Ref]uint64{}, parents: map[string]string{}}
}

// restart follows a listing, after which earlier revisions mean nothing: they may have run backwards.
func (h horizon) restart(kind events.Kind, revision uint64) {
	h.watched[kind] = revision
	maps.DeleteFunc(h.read, func(ref events.Ref, _ uint64) bool { return ref.Kind == kind })
}

// advance notes a watch event, and reports whether it is newer than what the log has.
func (h horizon) advance(seen *observation) bool {
	revision := revisionOf(seen.resourceVersion)
	h.watched[seen.Kind] = revision
	read, ahead := h.read[seen.Ref]
	return !ahead || revision > read
}

// saw notes an object that has been recorded.
func (e *enforcer) saw(seen *observation, deleted bool) {
	switch {
	case seen.Kind == events.KindEviction && deleted:
		e.docket.drop(seen.Name)
	case seen.Kind == events.KindEviction:
		e.sawRequest(seen)
	case seen.Kind == events.KindClusterResourceBinding:
		delete(e.horizon.parents, seen.Name)
		if metadata := metadataOf(seen); !deleted && metadata.Metadata.Labels.Get(kube.LabelParent) != "" {
			e.horizon.parents[seen.Name] = metadata.Metadata.Labels.Get(kube.LabelParent)
		}
	}
}

// metadataOf returns nothing for a malformed object.
func metadataOf(seen *observation) *kube.Common {
	view, err := kube.Decode("", seen.trimmed)
	if err != nil {
		return &kube.Common{}
	}
	return view.Meta()
}

func isDeleting(seen *observation) bool { return metadataOf(seen).Deleting() }

// recordedBindings names a placement's bindings in the log.
func (e *enforcer) recordedBindings(placement string) []string {
	const kind = events.KindClusterResourceBinding
	var names []string
	for name, parent := range e.horizon.parents {
		if parent != placement {
			continue
		}
		if _, exists := e.recorder.last(events.Ref{Kind: kind, Name: name}); exists {
			names = append(names, name)
		} else {
			delete(e.horizon.parents, name)
		}
	}
	slices.Sort(names)
	return names
}

// watchesAll reports whether the eviction projection is deciding.
func (e *enforcer) watchesAll() bool {
	return !slices.ContainsFunc(evictionKinds, func(kind events.Kind) bool {
		state := e.recorder.coverage[kind].State
		return state != events.Watching && state != events.Absent
	})
}

// endpoints has one for each of the evictionKinds. An absent kind's is where it would appear.
func (e *enforcer) endpoints() endpoints {
	served := endpoints{}
	for _, kind := range evictionKinds {
		at := e.watchers[events.KindEviction].endpoint
		at.kind, at.Resource = kind, findHubKind(kind).resource
		if running, ok := e.watchers[kind]; ok {
			at = running.endpoint
		}
		served[kind] = at
	}
	return served
}

// afterFreshRead reads a placement afresh, appends the differences, and calls then before anything
// else can be appended. It returns once the facts are stored.
func (e *enforcer) afterFreshRead(ctx context.Context, placement string, then func(time.Time, *freshRead) error) error {
	var served endpoints
	var known []string
	fresh := &freshRead{}
	err := e.call(ctx, func(at time.Time) error {
		if e.watchesAll() && !e.yielded {
			served, known, fresh.began = e.endpoints(), e.recordedBindings(placement), at
		}
		return nil
	})
	if err != nil {
		return err
	}
	if served == nil {
		return errOvertaken
	}
	reading, cancel := context.WithTimeout(ctx, e.pace.verdict)
	defer cancel()
	if fresh.readings, err = e.api.readPlacement(reading, served, placement, known); err != nil {
		return err
	}

	result := errOvertaken
	err = e.call(ctx, func(at time.Time) error {
		if !e.canTake(at, placement, fresh) {
			return nil
		}
		maps.DeleteFunc(e.horizon.read, func(ref events.Ref, revision uint64) bool { return revision <= e.horizon.watched[ref.Kind] })
		for _, read := range fresh.readings {
			if err := e.takeReading(at, read); err != nil {
				return err
			}
		}
		result = nil
		return then(at, fresh)
	})
	if err != nil {
		return err
	}
	return result
}

// canTake reports whether a read is recent, and leaves nothing in the log unaccounted for.
func (e *enforcer) canTake(at time.Time, placement string, fresh *freshRead) bool {
	if !e.watchesAll() || at.Sub(fresh.began) > e.pace.verdict {
		return false
	}
	read := map[events.Ref]bool{}
	for _, one := range fresh.readings {
		if !e.agreesWithDiscovery(one) {
			return false
		}
		read[one.Ref] = true
	}
	return !slices.ContainsFunc(e.recordedBindings(placement), func(name string) bool {
		return !read[events.Ref{Kind: events.KindClusterResourceBinding, Name: name}]
	})
}

// agreesWithDiscovery is false if the kind's CRD has come or gone since the last one.
func (e *enforcer) agreesWithDiscovery(read reading) bool {
	return (e.recorder.coverage[read.Kind].State == events.Absent) == (read.revision == 0)
}

// takeReading appends a reading's difference from the log, unless the log is further on already.
func (e *enforcer) takeReading(at time.Time, read reading) error {
	if read.revision <= max(e.horizon.watched[read.Kind], e.horizon.read[read.Ref]) {
		return nil
	}
	e.horizon.read[read.Ref] = read.revision
	if read.seen != nil {
		e.saw(read.seen, false)
		return e.recorder.record(at, read.seen, true, 0)
	}
	if _, known := e.recorder.last(read.Ref); known {
		return e.recorder.inferDeleted(at, read.Ref)
	}
	return nil
}

// readPlacement also reads the known bindings that no longer carry the placement's label: they may
// have lost just the label. The budget comes last, so that it is the freshest.
func (a *apiServer) readPlacement(ctx context.Context, served endpoints, placement string, known []string) ([]reading, error) {
	var readings []reading
	var unread []events.Ref
	const binding = events.KindClusterResourceBinding
	// No binding can carry a name that is not a label value, and the server would refuse the selector.
	if len(validation.IsValidLabelValue(placement)) == 0 {
		var err error
		selector := labels.Set{kube.LabelParent: placement}.String()
		if readings, _, err = a.readAll(ctx, served[binding], metav1.ListOptions{LabelSelector: selector}); err != nil {
			return nil, err
		}
	}
	for _, name := range known {
		if !slices.ContainsFunc(readings, func(read reading) bool { return read.Name == name }) {
			unread = append(unread, events.Ref{Kind: binding, Name: name})
		}
	}
	// A request may name a placement that cannot exist.
	if len(validation.IsDNS1123Subdomain(placement)) == 0 {
		unread = append(unread, events.Ref{Kind: events.KindClusterResourcePlacement, Name: placement}, events.Ref{Kind: events.KindBudget, Name: placement})
	}
	for _, ref := range unread {
		read, err := a.readOne(ctx, served[ref.Kind], ref.Name)
		if err != nil {
			return nil, err
		}
		readings = append(readings, read)
	}
	return readings, nil
}

// readOne lists by name, since unlike a get that gives a revision for an object's absence too.
func (a *apiServer) readOne(ctx context.Context, e endpoint, name string) (reading, error) {
	found, revision, err := a.readAll(ctx, e, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if len(found) > 0 {
		return found[0], nil
	}
	return reading{Ref: events.Ref{Kind: e.kind, Name: name}, revision: revision}, err
}

// readAll finds nothing, at revision 0, of a kind that is not served.
func (a *apiServer) readAll(ctx context.Context, e endpoint, options metav1.ListOptions) ([]reading, uint64, error) {
	var found []reading
	resourceVersion, err := a.list(ctx, e, options, func(page []*observation) error {
		for _, seen := range page {
			found = append(found, reading{Ref: seen.Ref, seen: seen})
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	revision := revisionOf(resourceVersion)
	for i := range found {
		found[i].revision = revision
	}
	return found, revision, nil
}
