package audit

import (
	"hash/maphash"

	"github.com/fleetfold/fleetfold/events"
)

// recentRequests is how many a [Recent] remembers at least. A repeat that it misses only takes room, since readers drop it.
const recentRequests = 20_000

// Recent tells a request that comes again, as when the hub missed an acknowledgement. Its zero value is ready.
type Recent struct{ newer, older map[fingerprint]bool }

// Add reports whether a request is new.
func (r *Recent) Add(request events.Request) bool {
	key := fingerprintOf(request)
	if r.newer[key] || r.older[key] {
		return false
	}
	if r.newer == nil || len(r.newer) == recentRequests {
		r.newer, r.older = map[fingerprint]bool{}, r.newer
	}
	r.newer[key] = true
	return true
}

// A fingerprint does not rest on the audit ID alone, which a client can choose.
type fingerprint struct {
	received int64
	rest     uint64
}

var seed = maphash.MakeSeed()

func fingerprintOf(q events.Request) fingerprint {
	return fingerprint{q.Received.UnixNano(), maphash.Comparable(seed, [...]string{q.AuditID, q.User, string(q.Kind), q.Namespace, q.Name})}
}
