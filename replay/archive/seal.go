package archive

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/prune"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/projector"
)

// SealOptions say how much stays in the store, and where the rest goes.
type SealOptions struct {
	Keep     Keep
	Archive  eventlog.Archive
	Progress Progress

	// after lets a test stop the job once a step is done.
	after func(step string) error
	// segmentFacts lets one lower [maxSegment].
	segmentFacts uint64
}

// SealResult says how far a log is sealed.
type SealResult struct {
	// Sealed describes all the log's segments, and is nil if there are none.
	Sealed *eventlog.Sealed `json:"sealed,omitzero"`
	// Facts counts those that this call has sealed.
	Facts uint64 `json:"facts"`
	// Waiting, unless empty, says why more is in the store than is to be kept.
	Waiting string `json:"waiting,omitempty"`
}

// Seal moves the facts beyond what is to be kept, and their decisions, into segments, if it is time to. They
// remain a part of the log. It purges nothing until a segment has been read back and verified, and a fact commits
// the log to it. After an interruption at any moment, the same call finishes the job.
func Seal(ctx context.Context, log *eventlog.Log, options SealOptions) (result SealResult, err error) {
	lease, err := log.Hub().TakeLease(ctx, eventlog.RolePrune, "seal")
	if err != nil {
		return result, fmt.Errorf("cannot seal: %w", err)
	}
	defer lease.Release()
	for more := true; more; {
		s := newSealer(log, options, result.Facts > 0)
		facts, _, err := s.job.Run(lease.Context())
		if err != nil {
			return result, cmp.Or(context.Cause(lease.Context()), err)
		}
		result.Facts, result.Waiting, more = result.Facts+facts, s.waiting, s.more && facts > 0
		if s.job.Spared > 0 {
			result.Waiting = fmt.Sprintf("the import that began at fact %d has not finished: run it again", s.job.Spared)
		}
	}
	result.Sealed, err = log.Sealed(ctx)
	return result, err
}

// A sealer does the parts of one segment's job that need the archive or a fold.
type sealer struct {
	SealOptions
	job prune.Job
	// begun is set if an earlier segment has taken only a part of what was due, and more if this one does.
	begun, more bool
	waiting     string

	last    eventlog.Pruning
	catalog *segment.Catalog
	// engine stands at the segment's end, once that is verified.
	engine *fold.Engine
}

func newSealer(log *eventlog.Log, options SealOptions, begun bool) *sealer {
	s := &sealer{SealOptions: options, begun: begun}
	s.job = prune.Job{
		Log: log.Strict(), Archive: options.Archive.Place(), Through: s.through, WriteArchive: s.write, Mark: s.mark,
		RulesVersion: projector.RulesVersion, Progress: s.Progress.tell, After: s.after,
		MakeBase: func(_ context.Context, facts iter.Seq2[events.Fact, error], header events.BaseHeader) (*events.Base, error) {
			return baseOf(s.engine, facts, header)
		},
	}
	return s
}

// maxSegment bounds the facts of one segment, and so its table and the work that an interruption repeats.
const maxSegment = 2_000_000

// through stops where the stored decisions do.
func (s *sealer) through(ctx context.Context) (uint64, error) {
	log := s.job.Log
	survey, err := query.TakeSurvey(ctx, log, log.Hub().ProgressNote)
	if err == nil {
		err = survey.Check(events.Projections()...)
	}
	if err != nil {
		return 0, err
	}
	s.last = survey.Pruning
	due, err := s.Keep.beyond(ctx, log, survey, s.begun)
	if err != nil || due <= s.last.Through.Sequence {
		return 0, err
	}
	if holder, err := log.Hub().Holder(ctx, eventlog.RoleBridge); err != nil || holder != nil && holder.Purpose != string(eventlog.RoleBridge) {
		s.waiting = "an import is running"
		return 0, err
	}
	through := min(due, s.last.Through.Sequence+cmp.Or(s.segmentFacts, maxSegment))
	if decided := survey.Decided(); decided < through {
		s.waiting = fmt.Sprintf("the decisions are stored only up to fact %d", decided)
		if survey.Working {
			// A worker that is catching up would otherwise be followed by many small segments.
			return 0, nil
		}
		through = decided
	}
	s.more = through < due && s.waiting == ""
	return through, nil
}

// write verifies the archive's copy, and so at once checks the decisions, reads the segment back, and folds for the base.
func (s *sealer) write(ctx context.Context, through uint64) (err error) {
	if err := s.checkPlace(ctx); err != nil {
		return err
	}
	if s.catalog, err = s.job.WriteSegment(ctx, s.last, through, s.Archive); err != nil {
		return err
	}
	if err := s.job.Step("archive", nil); err != nil {
		return err
	}
	sealed := segment.NewReader(s.catalog, s.Archive)
	own := &sealed.Segments[len(sealed.Segments)-1]
	r, err := s.recordOf(ctx, sealed, own)
	if err == nil {
		err = sealed.CheckHeader(ctx, own)
	}
	if err != nil {
		return err
	}
	v := newVerifier(VerifyOptions{Progress: s.Progress})
	v.step, v.total, v.partial = "Verifying the segment", through, true
	report, err := v.run(ctx, r.merge, nil)
	switch {
	case err != nil:
		return err
	case report.Fault != nil:
		return fmt.Errorf("the new segment does not verify, so nothing is purged: %w", report.Fault)
	case len(report.Undecided) > 0:
		return fmt.Errorf("the %s decisions from fact %d on are missing, so nothing is purged", report.Undecided[0].Projection, report.Undecided[0].FromFact)
	}
	s.engine = (*fold.Engine)(v.fold)
	return s.job.Step("read back", nil)
}

// checkPlace keeps all of a log's segments in one archive.
func (s *sealer) checkPlace(ctx context.Context) error {
	if s.last.Sealed == nil || s.last.Archive == s.Archive.Place() {
		return nil
	}
	earlier, err := s.job.Log.Segments(ctx, s.last)
	if err != nil {
		return err
	}
	if err := segment.NewReader(earlier.Catalog, s.Archive).CheckHeaders(ctx); err != nil {
		return fmt.Errorf("the log's segments were in %s, so copy them all to the new place first: %w", s.last.Archive, err)
	}
	return nil
}

// recordOf starts as late as a fold under these rules can: with the segment's own opening, the store's base, or an earlier segment.
func (s *sealer) recordOf(ctx context.Context, sealed *segment.Reader, own *segment.Entry) (record, error) {
	current := func(rules map[events.Projection]int) bool {
		return !slices.ContainsFunc(products.Rules.Specs, func(spec fold.Spec) bool { return !spec.MadeBy(rules) })
	}
	if own.Opening != nil || s.last.Sealed == nil || !current(s.last.Sealed.Rules) {
		return recordFrom(ctx, sealed, sealed.Nearest(own.After.Sequence, func(opening *segment.Opening) bool { return current(opening.Rules) }))
	}
	r, err := recordFrom(ctx, sealed, own)
	if err == nil {
		r.base, err = s.job.Log.PackedBase(ctx, s.last)
	}
	for i, projection := range events.Projections() {
		if err != nil || s.last.Streams.Of(projection).Kept == 0 {
			continue
		}
		var stream *eventlog.Decisions
		var start prune.Start
		if stream, err = s.job.Log.Hub().Decisions(ctx, projection); err == nil {
			start, err = prune.StartOf(ctx, stream, s.last)
			r.streams[i] = query.Concat(start.State, r.streams[i])
		}
	}
	return r, err
}

// recordFrom has a segment's opening, if any, and all events from there to the last segment's end.
func recordFrom(ctx context.Context, sealed *segment.Reader, from *segment.Entry) (r record, err error) {
	all := segment.Selection{Through: query.End}
	r.facts, r.head = sealed.From(from).Facts(ctx, all), sealed.Through().Sequence
	for _, projection := range events.Projections() {
		r.streams = append(r.streams, prune.Stored(query.Concat(sealed.Kept(ctx, from, projection, all), sealed.From(from).Decisions(ctx, projection, all))))
	}
	r.base, err = sealed.Base(ctx, from)
	return r, err
}

func rulesVersions() map[events.Projection]int {
	versions := map[events.Projection]int{}
	for _, projection := range events.Projections() {
		versions[projection] = projector.RulesVersion(projection)
	}
	return versions
}

func (s *sealer) mark(ctx context.Context, base *events.Base) error {
	own := s.catalog.Segments[len(s.catalog.Segments)-1]
	for _, stream := range base.Streams {
		if own.Streams[stream.Projection] != stream.Sequence {
			return fmt.Errorf("the %s stream changed while it was being sealed, so nothing is purged", stream.Projection)
		}
	}
	sealed := events.Sealed{Pruned: s.last.Fact, Rules: rulesVersions()}
	if s.last.Sealed != nil {
		sealed.Pruned = s.last.Sealed.Pruned
	}
	return s.job.Log.MarkSealed(ctx, base, s.job.Archive, s.catalog, sealed)
}
