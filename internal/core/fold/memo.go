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
	// Overdue is set once [Ledger.Elapsed] has been true. A gap that is learnt afterwards takes
	// observed time back, and must not undo what was decided.
	Overdue bool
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
	memo := l.memos[key]
	due := memo.Observed.Add(span)
	if memo.Overdue || l.observedReached(due) {
		l.Expire(key)
		return true
	}
	l.observedAlarms.set(key, due)
	return false
}

// Lasted reports whether some trouble has gone on for that much observed time, counted from the
// first call since its key was cleared. overdue says that it had by that call already.
func (l *Ledger) Lasted(key events.Key, span time.Duration, overdue bool) bool {
	if _, running := l.memos[key]; !running {
		l.Remember(key, "", 0)
		if overdue {
			l.Expire(key)
		}
	}
	return l.Elapsed(key, span)
}

// Expire ends the deadline of the memo on a key, if there is one.
func (l *Ledger) Expire(key events.Key) {
	if memo, running := l.memos[key]; running {
		memo.Overdue = true
		l.memos[key] = memo
	}
}

// Reached reports whether fact time is at or past a moment. If not, the key is touched when it is.
func (l *Ledger) Reached(key events.Key, moment time.Time) bool {
	if !l.world.Now().Before(moment) {
		return true
	}
	l.factAlarms.set(key, moment)
	return false
}

// Raise sets a warning, or brings its description up to date. The trouble
// is taken to begin now unless the warning says when.
func (l *Ledger) Raise(key events.Key, warning *events.Warning) {
	if raised := Published[events.Warning](l, key); raised != nil {
		warning.Since = raised.Since
	} else if warning.Since.IsZero() || warning.Since.After(l.world.Now()) {
		warning.Since = l.world.Now()
	}
	warning.Since = warning.Since.UTC()
	l.Set(key, warning)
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
	if l.Get(key) == nil && l.Lasted(key, disagreementDeadline+time.Nanosecond, false) {
		l.Set(key, &events.Warning{
			Type: events.WarningHubDisagrees, About: about, Since: l.memos[key].Since, Hub: hub, Derived: derived,
			Message: "For over a minute the hub has shown " + hub + ", while its own objects add up to " + derived + ".",
		})
	}
}
