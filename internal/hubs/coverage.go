package hubs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/replay"
)

// A State says how far a hub's part of an answer can be relied on.
type State string

// The states, from the best to the worst.
const (
	// Fresh means that the hub was being observed at the moment asked about.
	Fresh State = "Fresh"
	// Unchecked means that the hub's decisions are followed by a NATS user who may not see how well it is observed.
	Unchecked State = "Unchecked"
	// Stale means that it was not, so its part is what was last known.
	Stale State = "Stale"
	// Behind means that the decisions on some facts are not stored yet, and the answer needs them.
	Behind State = "Behind"
	// Unrecorded means that the log has nothing on the moment or the kind asked about.
	Unrecorded State = "Unrecorded"
	// Failed means that the hub is damaged, or gave no answer.
	Failed State = "Failed"
)

// Coverage says what one hub's part of an answer rests on.
type Coverage struct {
	Hub            string    `json:"hub"`
	State          State     `json:"state" jsonschema_description:"Fresh, Stale, Behind, Unrecorded or Failed; in a stream also Unchecked."`
	Reason         string    `json:"reason,omitempty" jsonschema_description:"Why it is not Fresh."`
	Fact           uint64    `json:"fact,omitzero" jsonschema_description:"The hub's last fact at the moment asked about."`
	DecidedThrough uint64    `json:"decidedThrough,omitzero" jsonschema_description:"The last fact whose decisions are all stored."`
	ObservedUntil  time.Time `json:"observedUntil,omitzero" jsonschema_description:"Up to when the hub had been observed, at that moment."`
	Notes          []string  `json:"notes,omitempty" jsonschema_description:"What else a reader should know of this hub's part."`
}

// Lacking reports whether the answer lacks all or some of the hub's part.
func (c Coverage) Lacking() bool {
	return c.State == Behind || c.State == Unrecorded || c.State == Failed
}

// Notef adds a note, unless it is there already.
func (c *Coverage) Notef(format string, args ...any) {
	if note := c.forHub(fmt.Sprintf(format, args...)); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

// NotRecorded is the error of a hub whose log has nothing on what is asked. Its text says why.
type NotRecorded string

func (n NotRecorded) Error() string { return string(n) }

// Fail says why the hub has no answer.
func (c *Coverage) Fail(err error) {
	_, unrecorded := errors.AsType[NotRecorded](err)
	switch {
	case unrecorded || errors.Is(err, eventlog.ErrNoLog):
		c.State = Unrecorded
	case errors.Is(err, replay.ErrBehind):
		c.State = Behind
	default:
		c.State = Failed
	}
	c.Reason = c.forHub(strings.TrimSuffix(err.Error(), "."))
}

var quotedCommand = regexp.MustCompile(`"fleetfold (worker|repair|verify)[^"]*`)

// forHub names the hub in the commands that a text advises, which would otherwise act on the default one.
func (c *Coverage) forHub(text string) string {
	return quotedCommand.ReplaceAllString(text, "$0 --hub "+c.Hub)
}

// Lack says that the answer leaves out the decisions on the last facts, if there are any such.
func (c *Coverage) Lack(facts uint64, working bool) {
	cause := `no worker is running: run "fleetfold worker --once"`
	if working {
		cause = "the worker has not got there"
	}
	if facts > 0 {
		c.worsen(Behind, fmt.Sprintf("decisions are missing for its last %s, since %s", fold.Count(int(facts), "fact"), cause)) //nolint:gosec // No log is that long.
	}
}

// worsen keeps the earlier reason after the new one.
func (c *Coverage) worsen(state State, reason string) {
	reason = c.forHub(reason)
	if c.Reason != "" {
		reason += "; also, " + c.Reason
	}
	c.State, c.Reason = state, reason
}

// confirmationLag is a little more than the age that a live hub's last confirmation can reach: a watch's timeout, and the wait for a tick.
const confirmationLag = 5 * events.TickInterval

const (
	reasonNoBridge = "no bridge is recording it"
	reasonSilent   = "its bridge has confirmed nothing since"
	reasonGap      = "it was not being observed at that moment"
)

// waitingFor says which kinds keep a projection that reads them from deciding, or else nothing.
func waitingFor(kinds []events.KindStatus) string {
	var forbidden []string
	listing := false
	for _, kind := range kinds {
		listing = listing || kind.State == events.Listing
		if kind.State == events.Forbidden {
			forbidden = append(forbidden, kind.Kind.Name())
		}
	}
	slices.Sort(forbidden)
	switch {
	case len(forbidden) > 0:
		return "the bridge may not read " + strings.Join(slices.Compact(forbidden), ", ")
	case listing:
		return "its objects have yet to be listed"
	}
	return ""
}
