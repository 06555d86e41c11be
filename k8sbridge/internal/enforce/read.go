package enforce

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// A freshRead holds a placement, its budget and its bindings, read from the hub and not from a watch.
type freshRead struct {
	began time.Time
	// objects has nil for one that does not exist.
	objects map[events.Ref]*trim.Observation
}

// readAfresh reads a placement, appends the differences, and calls then before anything else can be appended.
func (e *Enforcer) readAfresh(placement string, failed func(cause error), then func(freshRead)) {
	// A known binding that the selector misses may have lost just its label.
	read := &Read{Objects: e.recordedBindings(placement), Timeout: e.Pace.Verdict}
	// No binding can carry a name that is not a label value, and the server would refuse the selector.
	if len(validation.IsValidLabelValue(placement)) == 0 {
		read.Selector = labels.Set{e.ParentLabel: placement}.String()
	}
	// A request may name a placement that cannot exist. The budget comes last, so that it is the freshest.
	if len(validation.IsDNS1123Subdomain(placement)) == 0 {
		read.Objects = append(read.Objects, events.Ref{Kind: e.Placement, Name: placement}, events.Ref{Kind: e.Budget, Name: placement})
	}
	fresh := freshRead{began: e.now, objects: map[events.Ref]*trim.Observation{}}
	e.call(Call{Read: read}, func(result Result) {
		usable := result.Err == nil && e.watchesAll() && e.now.Sub(fresh.began) <= e.Pace.Verdict
		for _, reading := range result.Readings {
			usable = usable && e.agreesWithDiscovery(reading)
			fresh.objects[reading.Ref] = reading.Object
		}
		// The log may have gained a binding meanwhile.
		for _, ref := range e.recordedBindings(placement) {
			_, wasRead := fresh.objects[ref]
			usable = usable && wasRead
		}
		if !usable {
			failed(cmp.Or(result.Err, errOvertaken))
			return
		}
		maps.DeleteFunc(e.read, func(ref events.Ref, revision uint64) bool { return revision <= e.watched[ref.Kind] })
		for _, reading := range result.Readings {
			e.takeReading(reading)
		}
		then(fresh)
	})
}

// recordedBindings returns a placement's bindings in the log.
func (e *Enforcer) recordedBindings(placement string) (bindings []events.Ref) {
	for name, parent := range e.parents {
		if parent != placement {
			continue
		}
		ref := events.Ref{Kind: e.Binding, Name: name}
		if _, exists := e.Recorder.Last(ref); exists {
			bindings = append(bindings, ref)
		} else {
			delete(e.parents, name)
		}
	}
	slices.SortFunc(bindings, events.Ref.Compare)
	return bindings
}

// watchesAll reports whether verdicts are being made, and no watch of their kinds is interrupted.
func (e *Enforcer) watchesAll() bool {
	return !slices.ContainsFunc(e.Kinds(), func(kind events.Kind) bool {
		state := e.Recorder.Coverage[kind].State
		return state != events.Watching && state != events.Absent || e.Interrupted(kind)
	})
}

// agreesWithDiscovery is false if the kind's CRD has come or gone since the last one. It then asks for another.
func (e *Enforcer) agreesWithDiscovery(reading Reading) bool {
	agrees := (e.Recorder.Coverage[reading.Kind].State == events.Absent) == (reading.Revision == 0)
	e.actions.Rediscover = e.actions.Rediscover || !agrees
	return agrees
}

// takeReading appends a reading's difference from the log, unless the log is further on already.
func (e *Enforcer) takeReading(reading Reading) {
	if reading.Revision <= max(e.watched[reading.Kind], e.read[reading.Ref]) {
		return
	}
	e.read[reading.Ref] = reading.Revision
	if reading.Object != nil {
		e.saw(reading.Object, false)
	}
	e.Recorder.Read(e.now, reading.Ref, reading.Object)
}

func (e *Enforcer) takeWatched(change Watched) {
	seen := change.Object
	e.watched[seen.Kind] = trim.Revision(seen.ResourceVersion)
	if read, ahead := e.read[seen.Ref]; ahead && e.watched[seen.Kind] <= read {
		return
	}
	e.saw(seen, change.Deleted)
	e.Recorder.Watched(e.now, seen, change.Deleted)
}

func (e *Enforcer) takeListed(page Listed) {
	for _, seen := range page.Objects {
		e.saw(seen, false)
	}
	if page.Continue == "" {
		// Earlier revisions now mean nothing: they may have run backwards.
		e.watched[page.Kind] = trim.Revision(page.ResourceVersion)
		maps.DeleteFunc(e.read, func(ref events.Ref, _ uint64) bool { return ref.Kind == page.Kind })
	}
}

// saw notes an object that is being recorded.
func (e *Enforcer) saw(seen *trim.Observation, deleted bool) {
	switch {
	case seen.Kind == e.Request && deleted:
		e.drop(seen.Name)
	case seen.Kind == e.Request:
		e.sawRequest(seen)
	case seen.Kind == e.Binding:
		delete(e.parents, seen.Name)
		if parent := metadataOf(seen).Metadata.Labels.Get(e.ParentLabel); !deleted && parent != "" {
			e.parents[seen.Name] = parent
		}
	}
}

// metadataOf returns nothing for a malformed object.
func metadataOf(seen *trim.Observation) *kube.Common {
	view, err := products.Rules.Decode("", seen.Trimmed)
	if err != nil {
		return &kube.Common{}
	}
	return view.Meta()
}
