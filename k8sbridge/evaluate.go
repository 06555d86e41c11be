package k8sbridge

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
)

// An Evaluation is what [Input.Evaluate] knows beyond the facts that it made.
type Evaluation struct {
	rules    events.RuleSet
	payloads map[events.Ref]object
}

// Evaluate turns the input into the facts of a new log, in memory, and hands each to fold. The log
// ends at now, which defaults to the input's newest time: later events are left out.
func (in *Input) Evaluate(settings events.Settings, now time.Time, fold func(events.Fact) error) (*Evaluation, error) {
	evaluation := &Evaluation{rules: settings.Rules, payloads: map[events.Ref]object{}}
	p := player{
		input:    in,
		recorder: newRecorder(newRecollection(), &chain{made: fold}, 0),
		settings: settings,
		// Input without any time gets a fixed one, so that it gives the same result each time.
		undated: cmp.Or(in.newest, earliestTime),
		until:   now,
		played: func(found *item) error {
			if found.observation != nil {
				evaluation.payloads[found.Ref] = found.payload
			}
			return nil
		},
	}
	if !now.IsZero() && (in.firstDated() == nil || now.Before(p.undated)) {
		p.undated = now
	}
	_, err := p.play()
	return evaluation, err
}

// AddManifests gives each resource selection the sanitised manifests of its resources. It needs
// input that was read with KeepPayloads.
func (e *Evaluation) AddManifests(result *events.Result) error {
	for i := range result.ResourceSelections {
		selection := &result.ResourceSelections[i]
		for _, resource := range selection.Resources {
			ref := events.Ref{Kind: events.KindOf(resource.Group, resource.Kind), Namespace: resource.Namespace, Name: resource.Name}
			manifest, err := events.Marshal(sanitise(e.payloads[ref], e.rules))
			if err != nil {
				return err
			}
			selection.Manifests = append(selection.Manifests, jsontext.Value(manifest))
		}
	}
	return nil
}

// A chain is a sink that stores nothing.
type chain struct {
	head events.Position
	made func(events.Fact) error
}

func (c *chain) Add(at time.Time, body events.Body) (events.Fact, error) {
	if _, opens := body.(events.LogOpened); c.head.Sequence == 0 && !opens {
		if _, err := c.Add(at, events.LogOpened{Log: uuid.Nil, Format: events.Format}); err != nil {
			return events.Fact{}, err
		}
	}
	fact, err := c.head.Next(at, body)
	if err != nil {
		return events.Fact{}, err
	}
	c.head = fact.Position
	return fact, c.made(fact)
}
