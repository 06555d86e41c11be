package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// Status writes a row for each hub, and the details of one that is alone.
func Status(w io.Writer, hubs []replay.HubStatus) error {
	p := newPage(w)
	table(p, hubs, []string{"HUB", "FACTS", "SIZE", "LAST FACT", "LAG", "SNAPSHOTS", "BRIDGE", "WORKER"}, func(h replay.HubStatus) []any {
		return []any{h.Hub, h.Head.Sequence, size(h.Facts), Time(h.Head.Time), h.Lag, h.Snapshots, holder(h.Bridge), holder(h.Worker)}
	})
	for _, hub := range hubs {
		if hub.Sealed != nil {
			p.paragraph(fmt.Sprintf("Hub %s: %s", hub.Hub, Sealed(*hub.Sealed)))
		}
		if fault := hub.SealingFault; fault != nil {
			p.paragraph(fmt.Sprintf("Hub %s: Sealing has been failing since %s, so the store keeps growing: %s.", hub.Hub, Time(fault.Since), fault.Problem))
		}
	}
	p.receivers(hubs)
	if len(hubs) == 1 {
		table(p, hubs[0].Projections, []string{"PROJECTION", "DECISIONS", "SIZE", "EPOCH", "STATE"}, projectionRow)
		p.coverage(hubs[0].Coverage)
		p.forbidden(hubs[0].Coverage)
		p.unknownKinds(hubs[0].UnknownKinds)
	}
	return p.Flush()
}

// Sealed says in a sentence where a log's segments are.
func Sealed(s eventlog.Sealed) string {
	return fmt.Sprintf("The facts up to %d, %s, are sealed in %s/%s (segments: %d, %s).",
		s.Through.Sequence, Time(s.Through.Time), s.Archive, s.Through.Log, s.Segments, byteSize(uint64(s.Bytes))) //nolint:gosec // A size is not negative.
}

func projectionRow(p replay.ProjectionStatus) []any {
	state := ""
	if p.Fault != "" {
		state = "Fault: " + p.Fault
	} else if p.Projection.Optional() && p.Decisions.Events == 0 {
		state = "Dormant: nothing of its kinds has been recorded."
	} else if p.Freshness != nil {
		state = strings.TrimSpace(p.Freshness.State() + " since " + Time(p.Freshness.Since) + ". " + p.Freshness.Detail())
	}
	return []any{p.Projection, p.Decisions.Events, size(p.Decisions), p.Epoch, state}
}

func (p *page) coverage(kinds []events.KindStatus) {
	var served [][]any
	for _, kind := range kinds {
		if kind.State != events.Absent {
			served = append(served, []any{kind.Kind, kind.Version, kind.State, Time(kind.Confirmed), kind.Reason})
		}
	}
	p.next()
	p.lineUp([]string{"KIND", "VERSION", "COVERAGE", "CONFIRMED", "REASON"}, served)
	if absent := len(kinds) - len(served); absent > 0 {
		fmt.Fprintf(p, "Kinds that the hub does not serve: %d.\n", absent)
	}
}

func (p *page) forbidden(kinds []events.KindStatus) {
	var names []string
	for _, kind := range kinds {
		names = appendIf(kind.State == events.Forbidden, names, kind.Kind.Name())
	}
	if len(names) > 0 {
		p.paragraph("The bridge may not read " + strings.Join(names, ", ") + ". Nothing new is known of these kinds until its role " +
			"grants list and watch on them, as this release's read-only role does. The projections that are not Stale go on deciding.")
	}
}

func (p *page) unknownKinds(kinds []events.Kind) {
	if len(kinds) > 0 {
		p.paragraph("The hub also serves these kinds, which fleetfold does not know. No state or warning takes them into account.")
		p.lineUp([]string{"UNKNOWN KIND", "GROUP"}, each(kinds, func(kind events.Kind) []any { return []any{kind.Name(), kind.Group()} }))
	}
}

func size(s eventlog.Size) string {
	// A cap matters once it is within sight.
	if limit := uint64(s.MaxBytes); limit > 0 && s.Bytes > limit/2 { //nolint:gosec // A cap is not negative.
		return byteSize(s.Bytes) + " of " + byteSize(limit)
	}
	return byteSize(s.Bytes)
}

// byteSize writes a size with a binary unit.
func byteSize(n uint64) string {
	size, unit := float64(n), 0
	for ; size >= 1024 && unit < 4; unit++ {
		size /= 1024
	}
	if unit == 0 {
		return fmt.Sprintf("%d B", n)
	}
	return fmt.Sprintf("%.1f %ciB", size, " KMGT"[unit])
}

func holder(h *eventlog.Holder) string {
	if h == nil {
		return "none"
	}
	return h.String()
}
