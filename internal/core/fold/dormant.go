package fold

import "github.com/fleetfold/fleetfold/events"

// dormant reports whether an optional projection has yet to be woken. Until then it decides nothing, not even
// on its freshness. So a hub without its kinds, or a bridge that may not read them, has no stream for it, and a
// log from before it existed gives it no decision. From then on its ledger has its freshness at least.
func (r *runner) dormant() bool {
	return r.spec.Wakes != nil && !r.woken && len(r.ledger.families) == 0
}

// MadeBy reports whether a base that was made under some versions of the rules has the projection as these
// rules would. One from before an optional projection existed does, since that was dormant.
func (s *Spec) MadeBy(versions map[events.Projection]int) bool {
	return versions[s.Name] == s.Version || versions[s.Name] == 0 && s.Wakes != nil
}
