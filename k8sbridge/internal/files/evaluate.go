package files

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/spool"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// An Evaluation is what [Input.EvaluateWith] knows beyond the facts that it made.
type Evaluation struct {
	Omissions Omissions

	rules    events.RuleSet
	spool    *spool.File
	payloads map[events.Ref]spool.Span
}

// EvaluateOptions say how input is judged.
type EvaluateOptions struct {
	Settings events.Settings
	// Now is when the log ends: later events are left out. It defaults to the input's own time.
	Now time.Time
	// Complete says that the listing holds every kind, so that the hub has none of a kind that it lacks.
	Complete bool
}

// Evaluate is [Input.EvaluateWith] for input that may lack some kinds.
func (in *Input) Evaluate(settings events.Settings, now time.Time, fold func(events.Fact) error) (*Evaluation, error) {
	return in.EvaluateWith(EvaluateOptions{Settings: settings, Now: now}, fold)
}

// EvaluateWith turns the input into the facts of a new log, in memory, and hands each to fold.
func (in *Input) EvaluateWith(options EvaluateOptions, fold func(events.Fact) error) (*Evaluation, error) {
	settings, now := options.Settings, options.Now
	if options.Complete {
		if err := in.checkWhole(false); err != nil {
			return nil, err
		}
	}
	if in.date.doubt != nil && now.IsZero() {
		in.options.Warn(in.date.doubt)
	}
	evaluation := &Evaluation{rules: settings.Rules, spool: in.spool, payloads: map[events.Ref]spool.Span{}}
	p := player{
		input:    in,
		recorder: record.New(record.NewState(), &record.Chain{Made: fold}, 0),
		settings: settings,
		complete: options.Complete,
		// Input without any time gets a fixed one, so that it gives the same result each time.
		undated: cmp.Or(in.date.time, earliestTime),
		until:   now,
		played: func(found *item, taken bool) error {
			if taken {
				evaluation.payloads[found.Ref] = found.Payload
			}
			return nil
		},
	}
	if !now.IsZero() && (in.firstDated() == nil || now.Before(p.undated)) {
		p.undated = now
	}
	// Objects of other kinds count only as what a placement may select.
	selectable := in.hasKind(func(known *product.Descriptor) bool { return known.SelectsResources })
	evaluation.Omissions = *p.omissions(settings.RecordResources && selectable)
	p.play()
	return evaluation, p.recorder.Err
}

// AddManifests gives each resource selection the sanitised manifests of its resources. It needs
// input that was read with KeepPayloads.
func (e *Evaluation) AddManifests(result *events.Result) error {
	for i := range result.ResourceSelections {
		selection := &result.ResourceSelections[i]
		for _, resource := range selection.Resources {
			ref := events.Ref{Kind: events.KindOf(resource.Group, resource.Kind), Namespace: resource.Namespace, Name: resource.Name}
			payload, _ := untyped.Decode(e.spool.Read(e.payloads[ref])) // Without one, the manifest is null.
			object, _ := payload.(untyped.Object)
			manifest, err := events.Marshal(sanitise(object, e.rules))
			if err != nil {
				return err
			}
			selection.Manifests = append(selection.Manifests, jsontext.Value(manifest))
		}
	}
	return nil
}
