package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// An allHubsHistory merges the hubs' histories by time as it reads them, since together they may not fit in memory.
type allHubsHistory struct {
	allHubs
	historyQuestion
	// opening has a place for each hub that may be bringing its index up to date. All are read at once after that.
	opening  chan struct{}
	answered atomic.Bool
}

func (h *allHubsHistory) printAll() error {
	const readAhead = 256
	h.opening = make(chan struct{}, hubs.AtOnce)
	coverage := make([]hubs.Coverage, len(h.names))
	var all []iter.Seq2[historyLine, error]
	for i, name := range h.names {
		coverage[i].Hub = name
		queue := flow.Ahead(h.cmd.Context(), readAhead, func(ctx context.Context) iter.Seq2[historyLine, error] { return h.linesOf(ctx, &coverage[i]) })
		defer queue.Stop()
		all = append(all, queue.All)
	}
	w := bufio.NewWriter(h.cmd.OutOrStdout())
	defer w.Flush()
	feed, found := render.NewHubsFeed(w, h.names, h.query.Transitions), false
	for line, err := range query.Merge(func(a, b *historyLine) int { return a.time.Compare(b.time) }, all...) {
		if err == nil {
			found, err = true, line.write(feed.Of(line.hub), h.output)
		}
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(h.cmd.Context().Err(), w.Flush()); err != nil {
		return err
	}
	if found {
		note(h.cmd, "")
	}
	err := finishAll(h.cmd, coverage, found || h.answered.Load())
	if !found {
		noteNone(h.cmd, err, "Nothing matches")
	}
	return err
}

// linesOf never yields an error: that goes into the hub's coverage.
func (h *allHubsHistory) linesOf(ctx context.Context, c *hubs.Coverage) iter.Seq2[historyLine, error] {
	return func(yield func(historyLine, error) bool) {
		h.opening <- struct{}{}
		opened := sync.OnceFunc(func() { <-h.opening })
		defer opened()
		question := hubsQuestion{about: h.query.To, projections: projectionsRead(h.query), stored: !h.edits.only}
		var (
			printed bool
			last    time.Time
		)
		err := h.ask(ctx, question, c, &printed, func(ctx context.Context, past *query.Past) error {
			return h.read(ctx, past, c, func(line historyLine) bool {
				opened()
				line.hub, printed, last = c.Hub, true, line.time
				return yield(line, nil)
			})
		})
		switch {
		case err == nil:
			h.answered.Store(true)
		case printed:
			c.Fail(fmt.Errorf("its lines break off at %s: %w", replay.AtTime(last), err))
		default:
			c.Fail(err)
		}
	}
}

// read emits one hub's lines, and then adds the notes on them to its coverage.
func (h *allHubsHistory) read(ctx context.Context, past *query.Past, c *hubs.Coverage, emit func(historyLine) bool) error {
	var firstDecided uint64
	for line, err := range h.lines(ctx, h.cmd, c.Notef, past) {
		if _, unaudited := errors.AsType[notAudited](err); unaudited {
			return hubs.NotRecorded(err.Error())
		}
		if err != nil || !emit(line) {
			return err
		}
		firstDecided = cmp.Or(firstDecided, line.entry.Fact)
	}
	if h.edits.only {
		notePrunedEdits(c.Notef, past, h.query.From)
		return nil
	}
	noteAmiss(c.Notef, past, firstDecided, projectionsRead(h.query)...)
	return noteLeftOut(ctx, c.Notef, past, h.query)
}

func printMemberHistoryOfAllHubs(a allHubs, from, to replay.Point, name string, output format) error {
	var known atomic.Bool
	question := hubsQuestion{about: to, projections: events.Projections(), stored: true}
	answer, err := gather(a, question, func(ctx context.Context, past *query.Past, c *hubs.Coverage) ([]members.Event, error) {
		history, err := memberHistory(ctx, past, from, to, name)
		if errors.Is(err, members.ErrNotFound) {
			return nil, nil
		}
		known.Store(true)
		notePrunedMembers(c.Notef, past)
		return history, err
	})
	if err != nil {
		return err
	}
	var history []render.OfHub[members.Event]
	for _, part := range answer.Hubs {
		for i := 0; part.Answer != nil && i < len(*part.Answer); i++ {
			history = append(history, render.OfHub[members.Event]{Hub: part.Hub, Item: (*part.Answer)[i]})
		}
	}
	slices.SortStableFunc(history, func(a, b render.OfHub[members.Event]) int { return a.Item.Time.Compare(b.Item.Time) })
	if err := writeMemberHistoryOfHubs(a.cmd.OutOrStdout(), history, output); err != nil {
		return err
	}
	if len(history) > 0 {
		note(a.cmd, "")
	}
	err = finishAll(a.cmd, answer.Coverage(), answered(answer))
	if !known.Load() {
		return absent(a.cmd, err, fmt.Sprintf("%q has never been among the members", name))
	} else if len(history) == 0 {
		noteNone(a.cmd, err, "Nothing happened to it in that range")
	}
	return err
}

func writeMemberHistoryOfHubs(w io.Writer, history []render.OfHub[members.Event], output format) error {
	if output == formatTable {
		return render.MemberHistoryOfHubs(w, history)
	}
	for _, event := range history {
		if err := output.writeValue(w, event.Hub, event.Item); err != nil {
			return err
		}
	}
	return nil
}
