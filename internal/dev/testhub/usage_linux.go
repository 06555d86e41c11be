package testhub

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// CPU returns the processor time that a running process has used, in user and kernel mode.
func (p *Process) CPU(t testing.TB) time.Duration {
	t.Helper()
	p.MustRun(t)
	stat := string(logtest.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.command.Process.Pid)))(t))
	// The name, in brackets, may hold spaces. The two times are the 12th and 13th fields after it, in hundredths of a second.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	ticks := logtest.Must(strconv.Atoi(fields[11]))(t) + logtest.Must(strconv.Atoi(fields[12]))(t)
	return time.Duration(ticks) * 10 * time.Millisecond
}

// PeakMemory returns the most bytes that a running process has had resident.
func (p *Process) PeakMemory(t testing.TB) int {
	t.Helper()
	p.MustRun(t)
	return memory(p.command.Process.Pid, "VmHWM")
}

// Memory returns the bytes that a running process has resident.
func (p *Process) Memory(t testing.TB) int {
	t.Helper()
	p.MustRun(t)
	return memory(p.command.Process.Pid, "VmRSS")
}

// SamplePeakMemory returns the most bytes that a process had resident when it was last seen, once done is closed.
func SamplePeakMemory(pid int, done <-chan struct{}) (peak int) {
	for {
		peak = max(peak, memory(pid, "VmHWM"))
		select {
		case <-done:
			return peak
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// memory returns 0 for a process that has ended.
func memory(pid int, field string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes int
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}
