package k8sbridge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// importBatch is how many facts an import holds before it stores them.
const importBatch = 1000

// ImportOptions say how input joins a log.
type ImportOptions struct {
	// Configure, unless nil, changes the log's present settings.
	Configure func(*events.Settings)
	// Complete says that the listing holds the whole hub, so that an object it lacks was deleted.
	Complete bool
	// At dates the listing and events that have no time. It defaults to the newest time that the
	// objects mention or, if the log is past that, to the present.
	At time.Time
	// UsageInterval is how often a cluster's resource usage is recorded. The default is [DefaultUsageInterval].
	UsageInterval time.Duration
	// Progress, unless nil, is told how many of the input's objects are dealt with.
	Progress func(done, total uint64)
}

// ImportResult says what an import did.
type ImportResult struct {
	// Objects counts the input's objects and events. Ignored counts those among them that are of
	// other kinds, while resources are not recorded.
	Objects uint64 `json:"objects"`
	Ignored uint64 `json:"ignored"`
	// Facts counts the facts that this call appended.
	Facts uint64 `json:"facts"`
	// Resumed is set if it completed an interrupted import, and Repeated if the log ended with this one already.
	Resumed  bool            `json:"resumed,omitzero"`
	Repeated bool            `json:"repeated,omitzero"`
	Head     events.Position `json:"head"`
}

// Import appends the facts that the input shows to a hub's log. It appends nothing if a bridge is
// watching the hub, or if the input is older than the log. Called again with the same input, it
// completes an import that was interrupted and does not repeat one that finished.
func (in *Input) Import(ctx context.Context, hub *eventlog.Hub, options ImportOptions) (ImportResult, error) {
	if in.options.KeepPayloads {
		return ImportResult{}, errors.New("input that was read with its payloads cannot be imported")
	}
	if options.Complete && !in.hasListing {
		return ImportResult{}, errors.New("only a dump can be complete, and the input holds watch events alone")
	}
	if !options.At.IsZero() && !inRange(options.At) {
		return ImportResult{}, fmt.Errorf("the time %s is not between the years %d and %d", formatTime(options.At), earliestTime.Year(), latestTime.Year())
	}
	lease, err := hub.TakeLease(ctx, eventlog.RoleBridge, "import")
	if err != nil {
		return ImportResult{}, fmt.Errorf("cannot import: %w", err)
	}
	defer lease.Release()

	// The work goes on even if the lease is lost: every write is fenced by the log itself.
	i := &importer{input: in, hub: hub, options: options}
	if i.appender, err = hub.Appender(ctx); err != nil {
		return ImportResult{}, err
	}
	before := i.appender.Head().Sequence
	if err := i.run(ctx); err != nil {
		return ImportResult{}, err
	}
	i.result.Objects, i.result.Head = in.count, i.appender.Head()
	i.result.Facts = i.result.Head.Sequence - before
	return i.result, nil
}

type importer struct {
	input    *Input
	hub      *eventlog.Hub
	appender *eventlog.Appender
	options  ImportOptions
	result   ImportResult
}

func (i *importer) run(ctx context.Context) error {
	past, err := recall(ctx, i.hub)
	if err != nil {
		return err
	}
	p := i.newPlayer(past)
	if i.result.Ignored = i.countIgnored(p.settings); i.result.Ignored == i.input.count && !i.options.Complete {
		return errors.New("the input holds no KubeFleet or Open Cluster Management objects")
	}
	mark, err := i.mark(p.settings)
	if err != nil {
		return err
	}
	if done, err := i.continueEarlier(ctx, mark); done || err != nil {
		return err
	}
	head := i.appender.Head()
	p.undated = i.date(head.Time, later(time.Now(), head.Time))
	if err := i.checkNotOlder(p, past, head); err != nil {
		return err
	}
	p.recorder.sink = i.appender
	if _, err := i.appender.Add(p.start(), mark); err != nil {
		return err
	}
	return i.play(ctx, p, mark)
}

func (i *importer) newPlayer(past *recollection) *player {
	settings := past.settings
	if i.options.Configure != nil {
		i.options.Configure(&settings)
	}
	usageInterval := cmp.Or(i.options.UsageInterval, DefaultUsageInterval)
	return &player{input: i.input, recorder: newRecorder(past, nil, usageInterval), settings: settings, complete: i.options.Complete}
}

func (i *importer) countIgnored(settings events.Settings) (ignored uint64) {
	for _, found := range slices.Concat(i.input.listing, i.input.recording) {
		if found.observation != nil && findHubKind(found.Kind) == nil && !settings.RecordResources {
			ignored++
		}
	}
	return ignored
}

// date returns the time for what has none of its own. A dump's newest time is often before the
// log's head, since ticks and deletions leave no time in any object.
func (i *importer) date(head, present time.Time) time.Time {
	switch newest := i.input.newest; {
	case !i.options.At.IsZero():
		return i.options.At
	case i.input.firstDated() != nil:
		return later(newest, head)
	case newest.IsZero() || newest.Before(head):
		return present
	default:
		return newest
	}
}

func (i *importer) checkNotOlder(p *player, past *recollection, head events.Position) error {
	if start := p.start(); start.Before(head.Time) {
		err := fmt.Errorf("the time %s is before the log's last fact, at %s: history cannot be inserted, so import it under another --hub",
			formatTime(start), formatTime(head.Time))
		if first := i.input.firstDated(); first != nil {
			return first.place.fault(err)
		}
		return err
	}
	if !i.options.At.IsZero() {
		return nil
	}
	for _, found := range i.input.listing {
		last, _ := past.last(found.Ref)
		if found.uid == last.uid && 0 < found.revision && found.revision < last.revision && found.content != last.content {
			return found.place.faultf("this dump is from before the log's last fact: it has %s at resourceVersion %d, and the log at %d. "+
				"Import it under another --hub or, if the hub was restored from a backup, date it with --at", found.Ref, found.revision, last.revision)
		}
	}
	return nil
}

// mark returns the fact that begins this import, and no other. It digests trimmed objects only, so it betrays no payload.
func (i *importer) mark(settings events.Settings) (events.Import, error) {
	encoded, err := events.Marshal(settings)
	hash := sha256.New()
	fmt.Fprintln(hash, string(encoded), i.options.Complete, formatTime(i.options.At), i.options.UsageInterval, len(i.input.listing))
	for _, found := range slices.Concat(i.input.listing, i.input.recording) {
		fmt.Fprintln(hash, formatTime(found.time), found.deleted)
		if found.observation != nil {
			fmt.Fprintf(hash, "%q %q ", found.Ref, found.problem)
			hash.Write(found.trimmed)
		}
	}
	return events.Import{Digest: events.Hash(hash.Sum(nil))}, err
}

func (i *importer) play(ctx context.Context, p *player, mark events.Import) error {
	done, total := uint64(0), uint64(len(i.input.listing))+uint64(len(i.input.recording))
	p.played = func(*item) error {
		if done++; i.options.Progress != nil {
			i.options.Progress(done, total)
		}
		if i.appender.Pending() < importBatch {
			return nil
		}
		return i.appender.Flush(ctx)
	}
	end, err := p.play()
	if err != nil {
		return err
	}
	mark.Finished = true
	last, err := p.recorder.sink.Add(end, mark)
	if err != nil {
		return err
	}
	if err := i.appender.Flush(ctx); err != nil {
		return err
	}
	// An import that was played again, only to find that the log went another way, has not reached the head.
	if head := i.appender.Head(); last.Hash == head.Hash && p.recorder.checkpointDue(head) {
		_ = p.recorder.checkpoint(i.hub, head)(ctx) // Without it, the next start only takes longer.
	}
	return nil
}
