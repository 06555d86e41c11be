//go:build e2e && linux

package bench

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

const mebibyte = 1 << 20

// A cost is what a command took, from its start to its end.
type cost struct {
	seconds, cpuSeconds float64
	peakMiB             float64
}

// measure runs a command that must succeed, and discards its results.
func measure(b *testing.B, command *exec.Cmd) cost {
	b.Helper()
	var said testhub.Transcript
	command.Stderr = &said
	began := time.Now()
	logtest.Check(b, command.Start())
	// The peak that the kernel reports at a child's end includes its parent's from before the exec.
	peak, done := make(chan int), make(chan struct{})
	go func() { peak <- testhub.SamplePeakMemory(command.Process.Pid, done) }()
	err := command.Wait()
	took := time.Since(began)
	close(done)
	if err != nil {
		b.Fatalf("%s: %v\n%s", command, err, said.Tail())
	}
	state := command.ProcessState
	return cost{took.Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), float64(<-peak) / mebibyte}
}

// A service is a running command that serves a data folder.
type service struct {
	*testhub.Process
	natsURL, httpURL string
}

func serve(b *testing.B, data string, args ...string) *service {
	b.Helper()
	ports := testhub.FreePorts(b, 2)
	natsAt, httpAt := fmt.Sprint("127.0.0.1:", ports[0]), fmt.Sprint("127.0.0.1:", ports[1])
	command := fleetfold(b, append(args, "--data", data, "--listen", httpAt)...)
	// As a variable, it is passed over by a command that has no such flag.
	command.Env = append(command.Environ(), "FLEETFOLD_NATS_LISTEN="+natsAt)
	process := testhub.Run(b, command)
	b.Cleanup(process.Kill)
	return &service{process, "nats://" + natsAt, "http://" + httpAt}
}

func (s *service) hub(b *testing.B) (_ *eventlog.Hub, disconnect func()) {
	conn := logtest.Must(nats.Connect(s.natsURL))(b)
	return logtest.Must(logtest.Must(eventlog.Open(conn, eventlog.Options{}))(b).Hub(events.DefaultHub))(b), conn.Close
}

// get reports whether a route answered with success, and decodes the answer unless into is nil.
func (s *service) get(b *testing.B, route string, into any) bool {
	b.Helper()
	s.MustRun(b)
	response, err := http.DefaultClient.Do(logtest.Must(http.NewRequestWithContext(b.Context(), http.MethodGet, s.httpURL+route, nil))(b))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return false
	}
	if into != nil {
		logtest.Check(b, json.Unmarshal(body, into))
	}
	return true
}

// awaitDecided waits until the hub is listed and every fact is decided on.
func (s *service) awaitDecided(b *testing.B) {
	b.Helper()
	var status struct {
		Lag *int `json:"lag"`
	}
	for !s.get(b, "/readyz", nil) || !s.get(b, "/api/v1/hubs/default", &status) || *status.Lag > 0 {
		time.Sleep(250 * time.Millisecond)
	}
}

// awaitIdle waits until a process uses next to no processor time.
func awaitIdle(b *testing.B, process *testhub.Process) {
	b.Helper()
	for before := -time.Hour; process.CPU(b)-before > 50*time.Millisecond; time.Sleep(time.Second) {
		before = process.CPU(b)
	}
}

// diskUse returns the bytes on disk of the files in a folder whose paths hold a text.
func diskUse(b *testing.B, folder, text string) (bytes float64) {
	b.Helper()
	logtest.Check(b, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(strings.TrimPrefix(path, folder), text) {
			bytes += 512 * float64(logtest.Must(entry.Info())(b).Sys().(*syscall.Stat_t).Blocks)
		}
		return err
	}))
	return bytes
}
