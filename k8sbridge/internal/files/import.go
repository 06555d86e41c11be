package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
)

// importBatch is how many facts an import holds before it stores them.
const importBatch = 1000

// ImportOptions say how input joins a log.
type ImportOptions struct {
	// Configure, unless nil, changes the log's present settings.
	Configure func(*events.Settings)
	// Complete says that the listing holds the whole hub, so that an object it lacks was deleted.
	Complete bool
	// Emptied confirms that the hub has no objects left of some kinds, which a complete listing may
	// then lack although the log has some. Each is a kind's name or plural, with or without its
	// group. "all" confirms whatever the listing lacks.
	Emptied []string
	// At dates the listing and events that have no time. It defaults to the time that the objects
	// suggest or, if the log is past that, to the present. It also vouches for input whose
	// resourceVersions are behind the log's.
	At time.Time
	// UsageInterval is how often a cluster's resource usage is recorded. The default is [record.DefaultUsageInterval].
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
	// Omissions is set by every import that succeeds. It is a pointer so that results can be compared.
	*Omissions
}

// Import appends the facts that the input shows to a hub's log. It appends nothing if a bridge is
// watching the hub, if the input is older than the log, or if it is said to be complete and cannot be.
// Called again with the same input, it completes an import that was interrupted and does not repeat one that finished.
func (in *Input) Import(ctx context.Context, hub *eventlog.Hub, options ImportOptions) (ImportResult, error) {
	if in.options.KeepPayloads {
		return ImportResult{}, errors.New("input that was read with its payloads cannot be imported")
	}
	if options.Complete {
		if err := in.checkWhole(len(options.Emptied) > 0); err != nil {
			return ImportResult{}, err
		}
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
	appender, err := hub.Appender(ctx)
	if err != nil {
		return ImportResult{}, err
	}
	i := &importer{input: in, hub: hub, appender: appender, options: options}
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
	past, err := record.Load(ctx, i.hub)
	if err != nil {
		return err
	}
	p := i.newPlayer(past)
	i.result.Omissions = p.omissions(p.settings.RecordResources)
	if !p.settings.RecordResources {
		_, i.result.Ignored = i.input.others()
	}
	if len(p.coveredKinds()) == 0 {
		return noHubObjects(i.result.PassedOver)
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
	if err := cmp.Or(i.check(p, head), i.input.spool.Err()); err != nil {
		return err
	}
	if doubt := i.input.date.doubt; doubt != nil && i.options.At.IsZero() {
		i.input.options.Warn(doubt)
	}
	p.recorder.Sink = i.appender
	p.recorder.Append(p.start(), mark)
	return i.play(ctx, p, mark)
}

func (i *importer) newPlayer(past *record.State) *player {
	settings := past.Settings
	if i.options.Configure != nil {
		i.options.Configure(&settings)
	}
	usageInterval := cmp.Or(i.options.UsageInterval, record.DefaultUsageInterval)
	return &player{
		input: i.input, recorder: record.New(past, nil, usageInterval), settings: settings,
		complete: i.options.Complete, rewound: i.input.behind(past),
	}
}

// date returns the time for what has none of its own. A dump's newest time is often before the
// log's head, since ticks and deletions leave no time in any object.
func (i *importer) date(head, present time.Time) time.Time {
	switch newest := i.input.date.time; {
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

// mark returns the fact that begins this import, and no other. It digests trimmed objects only, so it betrays no payload.
func (i *importer) mark(settings events.Settings) (events.Import, error) {
	encoded, err := events.Marshal(settings)
	hash := sha256.New()
	fmt.Fprintln(hash, string(encoded), i.options.Complete, formatTime(i.options.At), i.options.UsageInterval, len(i.input.listing))
	fmt.Fprintln(hash, slices.Sorted(maps.Keys(i.input.kinds)))
	for found := range i.input.items {
		fmt.Fprintln(hash, formatTime(found.Time), found.Deleted)
		if found.Observation != nil {
			fmt.Fprintf(hash, "%q %q ", found.Ref, found.Problem)
			hash.Write(i.input.spool.Read(found.Kept))
		}
	}
	return events.Import{Digest: events.Hash(hash.Sum(nil))}, cmp.Or(err, i.input.spool.Err())
}

func (i *importer) play(ctx context.Context, p *player, mark events.Import) error {
	done, total := uint64(0), uint64(len(i.input.listing)+i.input.recording.Len()) //nolint:gosec // A count is not negative.
	p.played = func(*item, bool) error {
		done++
		if i.options.Progress != nil {
			i.options.Progress(done, total)
		}
		if i.appender.Pending() < importBatch {
			return nil
		}
		return i.appender.Flush(ctx)
	}
	mark.Finished = true
	last := p.recorder.Append(p.play(), mark)
	if p.recorder.Err != nil {
		return p.recorder.Err
	}
	if err := i.appender.Flush(ctx); err != nil {
		return err
	}
	// An import that was played again, only to find that the log went another way, has not reached the head.
	if head := i.appender.Head(); last.Hash == head.Hash && p.recorder.CheckpointDue(head) {
		_ = p.recorder.Checkpoint(i.hub, head)(ctx) // Without it, the next start only takes longer.
	}
	return nil
}
