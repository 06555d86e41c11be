package edits

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/seeded"
	"github.com/fleetfold/fleetfold/internal/products"
)

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// A burst is some users' writes of one budget, as a bridge and an audit log see them, and who really made each edit.
type burst struct {
	edits    []*edit
	authors  []string
	requests []request
}

func drawBurst(t *rapid.T, withBodies bool) (b burst) {
	milliseconds := func(most int, what string) time.Duration {
		return time.Duration(rapid.IntRange(0, most).Draw(t, what)) * time.Millisecond
	}
	now, skew, revision, generation, written := noon, milliseconds(2000, "skew")-time.Second, 1, 1, map[string]time.Time{"helm": noon.Add(-time.Hour)}
	var unrecorded *events.Via
	observe := func(spec string) *version {
		via := &events.Via{}
		for _, manager := range []string{"helm", "kubectl"} {
			if at := written[manager]; at.After(via.Time) {
				via.Managers, via.Time = []string{manager}, at
			} else if at.Equal(via.Time) {
				via.Managers = append(via.Managers, manager)
			}
		}
		via.Prior = unrecorded != nil && unrecorded.Time.Equal(via.Time) && slices.Equal(unrecorded.Managers, via.Managers)
		object := `{"metadata":{"generation":` + strconv.Itoa(generation) + `,"resourceVersion":"` + strconv.Itoa(revision) + `"},"spec":{` + spec + `}}`
		data, _ := events.Marshal(events.ObjectChange{Change: events.ObjectChanged, Ref: events.Ref{Kind: events.KindBudget, Name: "web"}, Via: via, Object: []byte(object)})
		v := new(Reader).decode(events.Fact{Type: events.FactObjectChanged, Data: data})
		v.Citation, v.known = fold.Citation{Time: now.Add(skew), Seen: fold.Watched}, products.Find(events.KindBudget)
		return v
	}
	last, set := observe(`"minAvailable":0`), true
	for i := range rapid.IntRange(1, 8).Draw(t, "writes") {
		now = now.Add(time.Millisecond + milliseconds(700, "pause"))
		q := request{fact: uint64(i), Request: events.Request{
			Ref: last.Ref, Verb: "patch", AuditID: strconv.Itoa(i), Received: now.Add(-milliseconds(60, "before")), Completed: now.Add(milliseconds(60, "after")),
			User:    rapid.SampledFrom([]string{"release-bot", "node-admin", "on-call"}).Draw(t, "user"),
			Manager: rapid.SampledFrom([]string{"helm", "kubectl"}).Draw(t, "manager"),
		}}
		if rapid.Bool().Draw(t, "put") {
			q.Verb, q.Previous = "update", strconv.Itoa(revision)
		}
		var next *version
		switch effect := rapid.SampledFrom([]string{"set", "set", "remove", "annotate", "nothing"}).Draw(t, "effect"); {
		case effect == "set":
			revision, generation, written[q.Manager], set = revision+1, generation+1, now.Truncate(time.Second), true
			next = observe(`"minAvailable":` + strconv.Itoa(revision))
		case effect == "remove" && set:
			revision, generation, set = revision+1, generation+1, false
			next = observe("")
		case effect == "annotate":
			revision, written[q.Manager] = revision+1, now.Truncate(time.Second)
			unrecorded = observe("").Via
		}
		if withBodies {
			q.Result = strconv.Itoa(revision)
		}
		if next != nil {
			b.edits, b.authors, last = append(b.edits, between(last, next)), append(b.authors, q.User), next
		}
		b.requests = append(b.requests, q)
	}
	slices.SortFunc(b.requests, func(a, b request) int { return a.compare(&b) })
	return b
}

func TestTheRealAuthorIsAlwaysAmongThoseNamed(t *testing.T) {
	seen := map[Certainty]int{}
	seeded.Check(t, func(t *rapid.T) {
		for range 20 {
			b := drawBurst(t, rapid.Bool().Draw(t, "bodies"))
			for i, e := range b.edits {
				author := attribute(b.edits, i, b.requests)
				seen[author.Certainty]++
				if !author.names(b.authors[i]) || author.Certainty != Ambiguous && len(author.users()) != 1 {
					t.Fatalf("edit %d (%v, via %v) was %s's, and is given to %s", i, e.Fields, e.Via, b.authors[i], author)
				}
			}
		}
	})
	if seen[Exact] == 0 || seen[Probable] == 0 || seen[Ambiguous] == 0 {
		t.Errorf("the bursts gave only %v", seen)
	}
}
