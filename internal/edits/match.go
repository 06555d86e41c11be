package edits

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// maxNeighbours is how many edits on either side of one are matched along with it. Fewer only make an answer less sure.
const maxNeighbours = 16

// A request is a stored one.
type request struct {
	events.Request
	fact uint64
}

func (q *request) deletes() bool { return q.Verb == "delete" || q.Verb == "deletecollection" }

func (q *request) compare(other *request) int {
	return cmp.Or(q.Received.Compare(other.Received), cmp.Compare(q.AuditID, other.AuditID), cmp.Compare(q.User, other.User))
}

// inGap reports whether the edit is the sum of whatever happened in some unobserved time.
func (e *edit) inGap() bool {
	return e.Seen == fold.Inferred && e.before != nil && e.Action != Deleting
}

// earliest returns a time before which no request that fits has ended.
func (e *edit) earliest() time.Time {
	switch {
	case e.inGap():
		return e.before.Time
	case !e.second.IsZero():
		return e.second
	}
	return e.Time.Add(-maxLag)
}

// fits reports whether nothing rules a request out.
func (e *edit) fits(q *request) bool {
	if q.Completed.Before(e.earliest()) || !e.fitsVerb(q) || q.UID != "" && e.after.UID != "" && q.UID != e.after.UID || !e.fitsVersions(q) {
		return false
	}
	switch {
	case e.inGap():
		return q.Received.Before(e.Time.Add(maxSkew))
	case len(e.Via) > 0 && q.Manager != "" && !slices.Contains(e.Via, q.Manager):
		return false
	case !e.second.IsZero():
		return q.Received.Before(e.second.Add(time.Second))
	}
	return e.Seen != fold.Listed && q.Received.Before(e.Time.Add(maxSkew))
}

func (e *edit) fitsVerb(q *request) bool {
	switch e.Action {
	case Added:
		return q.Created && (q.Name != "" || e.after.metadata.GenerateName != "")
	case Deleting, Deleted:
		return q.deletes()
	}
	return !q.Created && !q.deletes() && q.Name != "" && (e.Action == Found || e.inGap() || (q.Subresource == "status") == e.ofStatus)
}

// fitsVersions holds the resourceVersions that a request shows against those on either side of the edit.
func (e *edit) fitsVersions(q *request) bool {
	previous, result, to := revisionOf(q.Previous), revisionOf(q.Result), e.after.revision()
	var from uint64
	if e.before != nil {
		from = e.before.revision()
	}
	switch {
	case to == 0 || e.Action == Deleted:
		return true
	case previous > 0 && (previous < from || previous >= to):
		return false
	case result == 0:
		return true
	case e.before != nil && e.Seen == fold.Watched:
		return result == to
	}
	return from < result && result <= to
}

// names reports whether a request that fits also identifies the edit.
func (e *edit) names(q *request) bool {
	switch sameUID := q.UID != "" && q.UID == e.after.UID; {
	case e.Action == Deleted:
		return sameUID && !q.MaybeDryRun
	case e.inGap():
		return false
	case e.Action == Added:
		return sameUID || q.Name != "" && !e.second.IsZero()
	case q.Result != "":
		return q.Result == e.after.metadata.ResourceVersion
	}
	// An update that changes nothing also names the version before, but leaves no managed fields.
	return q.Previous != "" && e.before != nil && q.Previous == e.before.metadata.ResourceVersion && !e.second.IsZero()
}

// attribute finds the author of one of an object's edits, which are in order. So are the requests.
func attribute(edits []*edit, at int, requests []request) *Author {
	e := edits[at]
	if e.inGap() {
		fitting := slices.DeleteFunc(slices.Clone(requests), func(q request) bool { return !e.fits(&q) })
		lacksLast := len(e.Via) > 0 && !slices.ContainsFunc(fitting, func(q request) bool { return q.Manager == "" || slices.Contains(e.Via, q.Manager) })
		return authorOf(fitting, len(fitting) == 1 && e.names(&fitting[0]), lacksLast)
	}
	near := slices.DeleteFunc(slices.Clone(edits[max(at-maxNeighbours, 0):min(at+maxNeighbours+1, len(edits))]), func(other *edit) bool {
		return other.inGap() || other.Time.Sub(e.Time).Abs() > events.RequestReach || other.Action == Deleted && other.before.deleting()
	})
	requests = slices.DeleteFunc(slices.Clone(requests), func(q request) bool {
		return !slices.ContainsFunc(near, func(other *edit) bool { return other.fits(&q) })
	})
	candidates, orUnknown := align(near, slices.Index(near, e), requests)
	candidates = withoutRepeats(candidates)
	return authorOf(candidates, len(candidates) == 1 && e.names(&candidates[0]), orUnknown)
}

// withoutRepeats leaves out the requests that began after another had given the same resourceVersion, and so changed nothing.
func withoutRepeats(candidates []request) []request {
	return slices.DeleteFunc(slices.Clone(candidates), func(q request) bool {
		return q.Result != "" && slices.ContainsFunc(candidates, func(first request) bool {
			return first.Result == q.Result && first.Completed.Before(q.Received)
		})
	})
}

// align pairs as many edits as it can with requests, keeping the order of both. It returns the requests that some such
// pairing gives one edit, and whether another gives it none. Requests that overlap in time may have written in any order.
func align(edits []*edit, at int, requests []request) (candidates []request, orUnknown bool) {
	n, m := len(edits), len(requests)
	overlapping := overlaps(requests)
	fits := make([][]bool, n)
	for i, e := range edits {
		fits[i] = make([]bool, m)
		for j := 0; j < m; j += len(overlapping[j]) {
			fit := slices.ContainsFunc(overlapping[j], func(q request) bool { return e.fits(&q) })
			for k := range overlapping[j] {
				fits[i][j+k] = fit
			}
		}
	}
	// before[j] pairs the earlier edits with the first j requests, and after[j] the later ones with the last j.
	before := mostPairs(at, m, func(i, j int) bool { return fits[i][j] })
	after := mostPairs(n-at-1, m, func(i, j int) bool { return fits[n-1-i][m-1-j] })
	with, without := 0, before[m]
	for j := range m {
		without = max(without, before[j]+after[m-j])
		if fits[at][j] {
			with = max(with, before[j]+1+after[m-j-1])
		}
	}
	if with < without {
		return nil, false
	}
	for j := 0; j < m; j++ {
		if group := overlapping[j]; fits[at][j] && before[j]+1+after[m-j-1] == with {
			candidates = append(candidates, slices.DeleteFunc(slices.Clone(group), func(q request) bool { return !edits[at].fits(&q) })...)
			for j+1 < m && &overlapping[j+1][0] == &group[0] {
				j++
			}
		}
	}
	return candidates, with == without
}

// overlaps returns, for each request, the run of those that it is joined to by overlapping in time.
func overlaps(requests []request) [][]request {
	runs := make([][]request, 0, len(requests))
	for start := 0; start < len(requests); start = len(runs) {
		end, until := start+1, requests[start].Completed
		for ; end < len(requests) && !requests[end].Received.After(until); end++ {
			if requests[end].Completed.After(until) {
				until = requests[end].Completed
			}
		}
		for range end - start {
			runs = append(runs, requests[start:end])
		}
	}
	return runs
}

// mostPairs returns, for each number of requests up to m, how many of n edits can be paired with that many in order.
func mostPairs(n, m int, fits func(edit, request int) bool) []int {
	most := make([]int, m+1)
	for i := range n {
		diagonal := 0
		for j := range m {
			best := max(most[j], most[j+1])
			if fits(i, j) {
				best = max(best, diagonal+1)
			}
			diagonal, most[j+1] = most[j+1], best
		}
	}
	return most
}

func authorOf(candidates []request, exact, orUnknown bool) *Author {
	a := &Author{OrUnknown: orUnknown && len(candidates) > 0}
	for _, q := range candidates {
		a.Requests = append(a.Requests, Request{q.fact, q.User, q.Impersonated, q.Verb, q.Received})
	}
	switch {
	case len(candidates) == 0:
		a.Certainty = Unknown
	case a.OrUnknown || len(a.users()) > 1:
		a.Certainty = Ambiguous
	case exact:
		a.Certainty = Exact
	default:
		a.Certainty = Probable
	}
	return a
}
