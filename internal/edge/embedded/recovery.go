package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	// recoveryFile tells the processes that wait how far the server's start has come.
	recoveryFile   = "recovery"
	noteInterval   = time.Second
	reportInterval = 5 * time.Second
)

// A recovery shows the progress of a server's start, which after a kill reads whole streams. A quick one shows nothing.
type recovery struct {
	stop      context.CancelFunc
	reporting sync.WaitGroup

	mu          sync.Mutex
	step        string
	done, total int
}

func startRecovery(dir string, logger *slog.Logger) *recovery {
	ctx, stop := context.WithCancel(context.Background())
	r, path, began := &recovery{stop: stop}, filepath.Join(dir, recoveryFile), time.Now()
	r.reporting.Go(func() {
		defer os.Remove(path)
		for passed := noteInterval; wait.For(ctx, noteInterval) == nil; passed += noteInterval {
			_ = replaceFile(path, []byte(r.String())) // The others wait without it.
			if passed%reportInterval == 0 {
				logger.Warn("recovering the data folder", "folder", dir, "progress", r.String(), "elapsed", time.Since(began).Round(time.Second))
			}
		}
	})
	return r
}

func (r *recovery) begin(step string, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.step, r.done, r.total = step, 0, total
}

func (r *recovery) advance() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done = min(r.done+1, r.total)
}

func (r *recovery) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("%s: %d of %d", r.step, r.done, r.total)
}

func (r *recovery) finish() {
	r.stop()
	r.reporting.Wait()
}

// readRecovery knows nothing of an earlier release, or of a server that is stopping.
func readRecovery(dir string) string {
	content, err := os.ReadFile(filepath.Join(dir, recoveryFile))
	if err != nil {
		return "not reported"
	}
	return string(content)
}
