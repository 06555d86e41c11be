// Package progress shows how far long work has come. Work that ends quickly shows nothing.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	quietFor = time.Second
	// A log gets a line now and then, where a terminal gets a bar.
	lineInterval = 5 * time.Second
	barInterval  = 100 * time.Millisecond
)

// A Meter counts one step of the work.
type Meter struct {
	label       string
	done, total atomic.Uint64
	stop        context.CancelFunc
	showing     sync.WaitGroup
}

// Start shows a step on w until [Meter.Stop].
func Start(w io.Writer, label string) *Meter {
	ctx, stop := context.WithCancel(context.Background())
	m := &Meter{label: label, stop: stop}
	m.showing.Go(func() {
		if IsTerminal(w) {
			m.showBar(ctx, w)
			return
		}
		for wait.For(ctx, lineInterval) == nil {
			fmt.Fprintln(w, m.text())
		}
	})
	return m
}

// IsTerminal reports whether a person is likely to be watching w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Set is cheap enough to call for every item. A total of 0 is one that is not known.
func (m *Meter) Set(done, total uint64) {
	m.done.Store(done)
	m.total.Store(total)
}

// Stop takes the step off the screen.
func (m *Meter) Stop() {
	m.stop()
	m.showing.Wait()
}

func (m *Meter) text() string {
	if total := m.total.Load(); total > 0 {
		return fmt.Sprintf("%s: %d of %d", m.label, m.done.Load(), total)
	}
	return fmt.Sprintf("%s: %d", m.label, m.done.Load())
}

func (m *Meter) showBar(ctx context.Context, w io.Writer) {
	if wait.For(ctx, quietFor) != nil {
		return
	}
	const steps = 1000
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	if m.total.Load() == 0 {
		style = mpb.SpinnerStyle().PositionLeft()
	}
	screen := mpb.New(mpb.WithOutput(w), mpb.WithWidth(30))
	bar := screen.New(steps+1, style, mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return m.text() })))
	for shown := true; shown; shown = wait.For(ctx, barInterval) == nil {
		if total := m.total.Load(); total > 0 {
			bar.SetCurrent(int64(min(m.done.Load()*steps/total, steps))) //nolint:gosec // It is at most steps.
		}
	}
	bar.Abort(true)
	screen.Wait()
}
