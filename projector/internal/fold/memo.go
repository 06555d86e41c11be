package fold

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// A Memo is a note that a projection keeps on a key without publishing it: since when something
// has been so, and how far it had got.
type Memo struct {
	// Subject says what the memo is about, so that the projection can tell when it no longer applies.
	Subject string
	Level   int
	// Since is the fact time at which the memo was written.
	Since time.Time
	// Observed is the same moment on the clock that stands still during gaps.
	Observed time.Time
}

// Memo returns the memo on a key.
func (l *Ledger) Memo(key events.Key) (Memo, bool) {
	memo, ok := l.memos[key]
	return memo, ok
}

// Remember writes the memo on a key, dated now.
func (l *Ledger) Remember(key events.Key, subject string, level int) Memo {
	memo := Memo{Subject: subject, Level: level, Since: l.world.Now(), Observed: l.world.Now().Add(-l.unobserved)}
	l.memos[key] = memo
	return memo
}

// Forget drops the memo on a key.
func (l *Ledger) Forget(key events.Key) { delete(l.memos, key) }

// Elapsed reports whether that much observed time has passed since the memo on a key was written.
// If not, the key is touched when it has.
func (l *Ledger) Elapsed(key events.Key, span time.Duration) bool {
	due := l.memos[key].Observed.Add(span)
	if l.observedReached(due) {
		return true
	}
	l.observedAlarms.set(key, due)
	return false
}

// Reached reports whether fact time is at or past a moment. If not, the key is touched when it is.
func (l *Ledger) Reached(key events.Key, moment time.Time) bool {
	if !l.world.Now().Before(moment) {
		return true
	}
	l.factAlarms.set(key, moment)
	return false
}

// Warn raises a warning once the memo on its key is older than the deadline. A raised warning
// keeps its value, so describe is called once.
func (l *Ledger) Warn(key events.Key, deadline time.Duration, describe func() *events.Warning) {
	if l.Get(key) == nil && l.Elapsed(key, deadline) {
		warning := describe()
		warning.Since = l.memos[key].Since
		l.Set(key, warning)
	}
}

// Clear ends a warning, raised or not yet.
func (l *Ledger) Clear(key events.Key) {
	l.Forget(key)
	l.Remove(key)
}

// disagreementDeadline is far beyond the time that a working hub takes to catch up.
const disagreementDeadline = time.Minute

// CompareWithHub keeps the warning that the hub's own answer about a placement or policy has
// differed from the derived one for over a minute.
func (l *Ledger) CompareWithHub(about events.Entity, name events.NamespacedName, hub, derived string) {
	key := events.WarningHubDisagrees.Key(about, name.Namespace, name.Name)
	if hub == derived {
		l.Clear(key)
		return
	}
	if _, running := l.Memo(key); !running {
		l.Remember(key, "", 0)
	}
	l.Warn(key, disagreementDeadline+time.Nanosecond, func() *events.Warning {
		return &events.Warning{
			Type: events.WarningHubDisagrees, About: about, Hub: hub, Derived: derived,
			Message: "For over a minute the hub has shown " + hub + ", while its own objects add up to " + derived + ".",
		}
	})
}
