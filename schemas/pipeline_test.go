package schemas_test

import (
	"bytes"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/workers"
)

// epilogue adds what the story lacks: a resource for a placement to select, and a malformed object.
const epilogue = `
{"type":"ADDED","time":"2026-03-01T13:00:00Z","object":{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"storefront"}}}
{"type":"ADDED","time":"2026-03-01T13:00:00Z","object":{"apiVersion":"policy.open-cluster-management.io/v1","kind":"Policy",
 "metadata":{"namespace":"security","name":"odd"},"spec":{"disabled":"perhaps"}}}
`

func TestAllThatThePipelineEmitsIsValid(t *testing.T) {
	t.Parallel()
	server := logtest.Start(t)
	recording := append(sim.FullStory(noon), epilogue...)
	input := logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: bytes.NewReader(recording)}))(t)
	imported := logtest.Must(input.Import(t.Context(), server.Hub, k8sbridge.ImportOptions{
		Configure: func(settings *events.Settings) { settings.RecordResources = true },
	}))(t)
	logtest.Check(t, workers.CatchUp(t.Context(), server.Hub, imported.Head.Sequence, workers.Options{}))

	emitted, state := map[string]int{}, events.State{}
	for _, fact := range server.Facts(t) {
		schematest.Check(t, fact.Type, logtest.Must(fact.Structured())(t))
		emitted[fact.Type]++
	}
	for _, projection := range events.Projections() {
		for _, decision := range server.Decisions(t, projection) {
			schematest.Check(t, decision.Type, logtest.Must(decision.Structured())(t))
			emitted[decision.Type]++
			state.Apply(logtest.Must(decision.Change())(t))
		}
		schematest.Result(t, logtest.Must(events.Marshal(state.Result()))(t))
	}

	// The story gives no occasion for these, so only the constructed samples cover them.
	constructedOnly := map[string]bool{events.FactRequest: true, events.FactEnforcement: true, events.FactPruned: true, events.FactUnknownKinds: true, events.EntityRules.Type(): true}
	for name := range samples(t) {
		if emitted[name] == 0 && !constructedOnly[name] && name != schematest.ResultDocument {
			t.Errorf("the pipeline emitted no %s: add it to the story, or to this test's list", name)
		}
	}
}
