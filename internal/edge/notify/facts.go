package notify

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/streams"
	"github.com/fleetfold/fleetfold/internal/products"
)

// facts answers what decisions do not say: which came from files, and which labels an object has. It asks the store
// again only about a fact that is later than its last answer, so the more decisions wait, the less it asks.
type facts struct {
	log *eventlog.Log
	// head is the log's last fact before any of the answers in labelled was read.
	head     uint64
	labelled map[events.Ref]labels.Set
	// kept has the labels that the base may hold, by the filter that found them. They hold until the next pruning.
	kept    map[string]map[events.Ref]labels.Set
	pruning uint64
	// turns are the facts at which an import took over from a bridge, and a bridge again, in turn. They are known up to scanned.
	turns   []uint64
	scanned uint64
}

func (f *facts) reach(ctx context.Context, fact uint64) error {
	if fact <= f.head && f.labelled != nil {
		return nil
	}
	head, err := f.log.Head(ctx)
	f.head, f.labelled = head.Sequence, map[events.Ref]labels.Set{}
	return err
}

// imported holds from an import's first fact until a bridge starts.
func (f *facts) imported(ctx context.Context, fact uint64) (bool, error) {
	if fact > f.scanned {
		if err := f.reach(ctx, fact); err != nil {
			return false, err
		}
		if err := f.scan(ctx); err != nil {
			return false, err
		}
		f.scanned = f.head
	}
	before, _ := slices.BinarySearch(f.turns, fact+1)
	return before%2 == 1, nil
}

func (f *facts) scan(ctx context.Context) error {
	marks := events.FactSubject(events.Import{})
	if len(f.turns)%2 == 0 {
		if last, err := f.log.LastStored(ctx, marks); last == nil || last.Sequence <= f.scanned {
			return err
		}
	}
	for fact, err := range f.log.FactsOn(ctx, f.scanned, f.head, marks, events.FactSubject(events.Coverage{})) {
		var body events.Body
		if err == nil {
			body, err = fact.Body()
		}
		if err != nil {
			return err
		}
		coverage, isCoverage := body.(events.Coverage)
		started := streams.StartsBridge(coverage)
		if importing := len(f.turns)%2 == 1; importing && started || !importing && !isCoverage {
			f.turns = append(f.turns, fact.Sequence)
		}
	}
	return nil
}

// labels looks among the kinds whose objects can have such a name. The first that the log has seen counts, deleted or not.
func (f *facts) labels(ctx context.Context, fact uint64, kind events.Entity, namespace, name string) (labels.Set, error) {
	if err := f.reach(ctx, fact); err != nil {
		return nil, err
	}
	for _, d := range products.Kinds {
		owns := d.Edits.Of == kind && d.Edits.Word == "" || kind == events.AboutCluster && d.Membership != nil
		if !owns || d.Namespaced != (namespace != "") {
			continue
		}
		ref := events.Ref{Kind: d.Kind, Namespace: namespace, Name: name}
		set, known := f.labelled[ref]
		if !known {
			var err error
			if set, err = f.lookUp(ctx, ref); err != nil {
				return nil, err
			}
			f.labelled[ref] = set
		}
		if set != nil {
			return set, nil
		}
	}
	return nil, nil
}

// lookUp returns nil for an object that the log does not show.
func (f *facts) lookUp(ctx context.Context, ref events.Ref) (labels.Set, error) {
	fact, err := f.log.LastStored(ctx, events.FactSubject(events.ObjectChange{Ref: ref}))
	if fact != nil {
		object, err := parseLabelled(*fact)
		return object.Object.Metadata.Labels, err
	}
	if err != nil {
		return nil, err
	}
	pruning, err := f.log.Pruning(ctx)
	if pruning.Fact == 0 {
		return nil, err
	}
	if f.pruning != pruning.Fact {
		f.pruning, f.kept = pruning.Fact, map[string]map[events.Ref]labels.Set{}
	}
	// The base is read whole for any question, so ask about all of a kind in a namespace at once.
	filter := strings.TrimSuffix(events.KindSubjects(ref.Kind), ">") + events.Escape(ref.Namespace) + ".*"
	if f.kept[filter] == nil {
		all := map[events.Ref]labels.Set{}
		for object, err := range flow.Map(f.log.LastFacts(ctx, filter), parseLabelled) {
			if err != nil {
				return nil, err
			}
			all[object.Ref] = object.Object.Metadata.Labels
		}
		f.kept[filter] = all
	}
	return f.kept[filter][ref], nil
}

// labelled is a part of an [events.ObjectChange].
type labelled struct {
	events.Ref
	Object struct {
		Metadata struct {
			Labels labels.Set `json:"labels"`
		} `json:"metadata"`
	} `json:"object"`
}

func parseLabelled(fact events.Fact) (object labelled, err error) {
	object.Object.Metadata.Labels = labels.Set{}
	err = json.Unmarshal(fact.Data, &object)
	return object, err
}
