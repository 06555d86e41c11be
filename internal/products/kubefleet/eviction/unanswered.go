package eviction

import (
	"fmt"
	"strconv"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// answerDeadline is far beyond the fraction of a second in which a working hub answers.
const answerDeadline = time.Minute

const unansweredRule = "An eviction is warned of when its status has had no answer for a minute of observed time, or a listing finds it older than that."

// watchAnswer keeps a request's EvictionUnanswered warning.
func (d decider) watchAnswer(name string) {
	key := events.WarningEvictionUnanswered.Key(events.EntityEviction, "", name)
	object := d.world.Object(events.KindEviction, "", name)
	request := fold.View[kube.Eviction](object)
	if request == nil || request.Outcome() != nil {
		d.ledger.Clear(key)
		return
	}
	incarnation := strconv.FormatUint(object.Added, 10)
	memo, _ := d.ledger.Memo(key)
	since, overdue := memo.Since, false
	if memo.Subject != incarnation {
		d.ledger.Clear(key)
		since = d.ledger.Remember(key, incarnation, 0).Since
		// One that a listing finds has been waiting since it was created.
		if created := request.Metadata.CreationTimestamp; d.ledger.Resumed() && !created.IsZero() && since.Sub(created) >= answerDeadline {
			since, overdue = created, true
		}
	}
	if d.ledger.Get(key) == nil && (overdue || d.ledger.Elapsed(key, answerDeadline)) {
		d.ledger.Raise(key, &events.Warning{
			Type: events.WarningEvictionUnanswered, About: events.EntityEviction, Since: since, Clusters: []string{request.Spec.ClusterName},
			Message: fmt.Sprintf("The hub has not answered the request to take placement %s off %s. Its eviction controller may be off or down.",
				request.Spec.PlacementName, request.Spec.ClusterName),
		})
	}
}
