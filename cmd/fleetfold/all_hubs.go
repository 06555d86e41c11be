package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// hubsFlags are those of a command that reads one hub, or all.
type hubsFlags struct {
	readFlags
	all bool
}

func (f *hubsFlags) add(cmd *cobra.Command, moreFormats ...format) {
	f.readFlags.add(cmd, moreFormats...)
	cmd.Flags().BoolVar(&f.all, "all-hubs", false, "answer for every hub in the store, with each one's coverage")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return f.settle(cmd) }
}

// settle lets the command line overrule a variable, and refuses what makes no sense for all hubs.
func (f *hubsFlags) settle(cmd *cobra.Command) (err error) {
	if !typed(cmd, "all-hubs") && (typed(cmd, "hub") || typed(cmd, "archive")) {
		f.all = false
	}
	switch {
	case !f.all:
		return nil
	case cmd.Flags().Changed("hub") && typed(cmd, "hub") == typed(cmd, "all-hubs"):
		return usagef("give --hub or --all-hubs, not both")
	case f.isArchive(cmd):
		return usagef("an archive holds one hub, so --all-hubs does not go with --archive")
	case f.output == formatOSCAL:
		return usagef("an OSCAL document assesses one hub, so -o oscal does not go with --all-hubs: write one for each --hub")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value, isPoint := flag.Value.(*pointValue); isPoint && err == nil {
			point, _ := replay.ParsePoint(value.text, time.Now()) // It has been read before.
			if refusal := hubs.CheckPoint(point); refusal != nil {
				err = usagef("--%s %s does not go with --all-hubs: %w", flag.Name, value.text, refusal)
			}
		}
	})
	return err
}

// allHubs is an open store and the names of its hubs.
type allHubs struct {
	*store
	cmd   *cobra.Command
	names []string
}

// withAllHubs opens the store for the length of a call.
func (f *hubsFlags) withAllHubs(cmd *cobra.Command, use func(allHubs) error) error {
	s, err := f.open(cmd, warnings(cmd))
	if err != nil {
		return err
	}
	defer s.close()
	names, err := s.KnownHubs(cmd.Context())
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return fmt.Errorf("%w in %s", eventlog.ErrNoLog, s.place)
	}
	return use(allHubs{s, cmd, names})
}

// A hubsQuestion says what each hub's part of an answer rests on.
type hubsQuestion struct {
	about       replay.Point
	projections []events.Projection
	timeout     time.Duration
	// stored is set if the answer comes from the stored decisions, and is not folded where those end.
	stored bool
}

// ask is [storeFlags.withPast] for one of all hubs, whose coverage it fills in. Once *printed is set it does not ask again.
func (a allHubs) ask(ctx context.Context, q hubsQuestion, c *hubs.Coverage, printed *bool, answer func(context.Context, *query.Past) error) error {
	log, head, err := hubs.Open(ctx, a.Store, c.Hub)
	if err != nil {
		return err
	}
	question := pastQuestion{about: q.about, timeout: q.timeout, answer: func(ctx context.Context, past *query.Past) error {
		if err := c.Assess(ctx, past, q.about, q.projections); err != nil {
			return err
		}
		if q.stored {
			// Facts that came while the command was waiting are not held against the worker.
			needed := min(c.Fact, head.Sequence)
			c.Lack(needed-min(needed, c.DecidedThrough), past.Working)
		}
		return answer(ctx, past)
	}}
	return question.ask(ctx, log, a.pastOptions(warnings(a.cmd).With("hub", c.Hub)), io.Discard, printed)
}

// gather puts a question to each hub, and shows how many have answered.
func gather[T any](a allHubs, q hubsQuestion, answer func(context.Context, *query.Past, *hubs.Coverage) (T, error)) (hubs.Answer[T], error) {
	meter := progress.Start(a.cmd.ErrOrStderr(), "Hubs that have answered")
	defer meter.Stop()
	var done atomic.Uint64
	meter.Set(0, uint64(len(a.names)))
	all := hubs.Gather(a.names, func(part *hubs.Part[T]) error {
		defer func() { meter.Set(done.Add(1), uint64(len(a.names))) }()
		return a.ask(a.cmd.Context(), q, &part.Coverage, new(false), func(ctx context.Context, past *query.Past) error {
			value, err := answer(ctx, past, &part.Coverage)
			part.Answer = &value
			return err
		})
	})
	return all, a.cmd.Context().Err()
}

// printAll writes an answer as a document, or else calls write. If that is not the table, whose first part is the
// coverage, the coverage goes to standard error too.
func printAll[T any](cmd *cobra.Command, output format, answer hubs.Answer[T], write func() error) error {
	if err := output.print(cmd, answer, write); err != nil {
		return err
	}
	if output != formatTable {
		return finishAll(cmd, answer.Coverage(), answered(answer))
	}
	return exitOf(answer.Coverage(), answered(answer))
}

func answered[T any](answer hubs.Answer[T]) bool {
	return slices.ContainsFunc(answer.Hubs, func(part hubs.Part[T]) bool { return part.Answer != nil })
}

// finishAll ends a command whose result has not shown the coverage to whoever runs it.
func finishAll(cmd *cobra.Command, all []hubs.Coverage, answered bool) error {
	return cmp.Or(render.Coverage(cmd.ErrOrStderr(), all), exitOf(all, answered))
}

// A partialAnswer ends a command that has answered for some hubs, but not in full for all.
type partialAnswer struct{ error }

// exitOf returns the error that gives a command its exit status.
func exitOf(all []hubs.Coverage, answered bool) error {
	var lacking []string
	for _, c := range all {
		if c.Lacking() {
			lacking = append(lacking, fmt.Sprintf("hub %s is %s", c.Hub, c.State))
		}
	}
	switch list := strings.Join(lacking, ", "); {
	case !answered:
		return errors.New("no hub has an answer: " + list)
	case lacking != nil:
		return partialAnswer{errors.New("the answer is partial: " + list)}
	}
	return nil
}
