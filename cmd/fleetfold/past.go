package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/pasts"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// A pastQuestion is a command's use of a hub's past.
type pastQuestion struct {
	// about is the latest point that it needs. A running worker gets some time to decide on that.
	about   replay.Point
	timeout time.Duration
	answer  func(context.Context, *query.Past) error
}

// withPast opens the hub's past for the length of a question.
func (f *storeFlags) withPast(cmd *cobra.Command, q pastQuestion) error {
	return f.withStore(cmd, func(s *store, log *eventlog.Log) error {
		out := &countingWriter{Writer: cmd.OutOrStdout()}
		cmd.SetOut(out)
		return q.ask(cmd.Context(), log, s.pastOptions(warnings(cmd)), cmd.ErrOrStderr(), &out.written)
	})
}

// ask shows the progress of indexing on meters. If the index fails before *printed is set, it asks again.
func (q pastQuestion) ask(ctx context.Context, log *eventlog.Log, options pasts.Options, meters io.Writer, printed *bool) error {
	way := &pasts.Command{Options: options, Log: log}
	defer way.Close()
	for {
		if err := q.askOnce(ctx, way, meters); *printed || !way.Retries(err) {
			return err
		}
	}
}

func (q pastQuestion) askOnce(ctx context.Context, way *pasts.Command, meters io.Writer) error {
	meter := progress.Start(meters, "Indexing")
	way.Progress = meter.Set
	past, err := query.Open(ctx, way.Log, pasts.Needs(q.about), cmp.Or(q.timeout, time.Second), way.Queries)
	meter.Stop()
	if err != nil {
		return err
	}
	defer query.Close(past.Queries)
	return q.answer(query.With(ctx, past), past)
}

// pastOptions keep the index of an external server in the user's cache, and none of an archive.
func (s *store) pastOptions(logger *slog.Logger) pasts.Options {
	options := pasts.Options{Conn: s.conn, Dir: s.indexDir(), Logger: logger}
	if cache, err := os.UserCacheDir(); err == nil && s.folder == nil {
		options.Dir = filepath.Join(cache, "fleetfold", events.Escape(s.place))
	}
	return options
}

type countingWriter struct {
	io.Writer
	written bool
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.written = w.written || len(data) > 0
	return w.Writer.Write(data)
}

// noteDecided says how far some projections' stored decisions go, and what is amiss with those from a fact on.
func noteDecided(cmd *cobra.Command, past *query.Past, from uint64, projections ...events.Projection) {
	switch decided := past.Decided(projections...); {
	case decided == past.Head.Sequence:
		note(cmd, "Decided through fact %d, the last.", decided)
	case past.Working:
		note(cmd, "Decided through fact %d of %d: the worker is behind.", decided, past.Head.Sequence)
	default:
		note(cmd, `Decided through fact %d. No worker is running, and the last %d facts may lack their decisions: run "fleetfold worker --once".`,
			decided, past.Head.Sequence-decided)
	}
	noteAmiss(notesOf(cmd), past, from, projections...)
}

// noteAmiss says what is amiss with some projections' stored decisions from a fact on.
func noteAmiss(note noter, past *query.Past, from uint64, projections ...events.Projection) {
	if slices.ContainsFunc(projections, func(projection events.Projection) bool { return past.Streams[projection].Unproved }) {
		note("%s", render.Unproved)
	}
	for _, projection := range projections {
		if stopped := past.Streams[projection].Stopped; stopped != "" {
			note("The worker has stopped the %s projection: %s.", projection, stopped)
		}
		for _, version := range past.Earlier(projection, from) {
			note("The %s decisions under rules version %d are as that version made them. This release cannot check them.", projection, version)
		}
	}
}

// noteState says where a state comes from.
func noteState(cmd *cobra.Command, past *query.Past, at events.Position, projections ...events.Projection) {
	for _, projection := range projections {
		if err := past.Check(projection); err != nil {
			note(cmd, "The answer is folded from the facts, since %v.", err)
		}
	}
	if at.Sequence > 0 {
		note(cmd, "Decided through fact %d, %s.", at.Sequence, render.Time(at.Time))
	}
}
