//go:build unix

package testhub

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// A Process is a program that a test has started. On Linux it dies with the test binary, however that ends.
type Process struct {
	Stdout, Stderr Transcript

	command *exec.Cmd
	exited  chan struct{}
}

// Run starts a program. The caller kills it.
func Run(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = &p.Stdout, &p.Stderr
	dieWithParent(command)
	logtest.Check(t, command.Start())
	go func() {
		defer close(p.exited)
		_ = command.Wait() // The process state has the result.
	}()
	return p
}

// Output runs a program to its end, fails the test unless it succeeds, and returns its standard output.
func Output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	p := Run(t, command)
	p.mustSucceed(t)
	return p.Stdout.String()
}

func (p *Process) mustSucceed(t testing.TB) {
	t.Helper()
	<-p.exited
	if !p.command.ProcessState.Success() {
		t.Fatalf("%s: %s\n%s", p.command, p.command.ProcessState, p.Stderr.Tail())
	}
}

// MustRun fails the test if the process has ended.
func (p *Process) MustRun(t testing.TB) {
	t.Helper()
	select {
	case <-p.exited:
		t.Fatalf("%s has ended: %s\n%s", p.command, p.command.ProcessState, p.Stderr.Tail())
	default:
	}
}

// Kill ends the process as kill -9 does, unless it has ended already.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It fails only if there is nothing left to kill.
	<-p.exited
}

// Interrupt asks the process to end, and fails the test unless it does so cleanly.
func (p *Process) Interrupt(t testing.TB) {
	t.Helper()
	p.signal(t, os.Interrupt)
	p.mustSucceed(t)
}

// Pause freezes the process.
func (p *Process) Pause(t testing.TB) { p.signal(t, syscall.SIGSTOP) }

// Resume lets a paused process go on.
func (p *Process) Resume(t testing.TB) { p.signal(t, syscall.SIGCONT) }

func (p *Process) signal(t testing.TB, signal os.Signal) {
	t.Helper()
	logtest.Check(t, p.command.Process.Signal(signal))
}

// A Transcript is what a process has written so far.
type Transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *Transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Tail returns the last lines.
func (t *Transcript) Tail() string {
	lines := strings.Split(t.String(), "\n")
	return strings.Join(lines[max(len(lines)-40, 0):], "\n")
}
