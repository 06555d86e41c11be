// Command fleetfold records a KubeFleet or Open Cluster Management hub, publishes decisions about
// it, and rebuilds any past state. Each of its commands has a file here.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/render"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitNo      = 3
	exitPartial = 4
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An answerIsNo ends a check that ran to its end, and whose answer is no.
type answerIsNo struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	go tuneCollector(context.Background())
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// Whatever fails before a command's own code has begun is a fault in the command line.
	begun := false
	root := newRoot(func() { begun = true })
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if write, ok := errors.AsType[*os.PathError](err); ok && write.Path == os.Stdout.Name() && errors.Is(err, syscall.EPIPE) {
		return exitFailure
	}
	// An interruption is how a watch ends, so it does not overrule what that says of its hubs.
	_, partial := errors.AsType[partialAnswer](err)
	if ctx.Err() != nil && !partial {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(stderr, "fleetfold:", render.Text(err.Error()))
	if partial {
		return exitPartial
	}
	if _, no := errors.AsType[answerIsNo](err); no {
		return exitNo
	}
	if _, usage := errors.AsType[usageError](err); usage || !begun {
		if cmd.Example != "" {
			fmt.Fprintf(stderr, "\nExamples:\n%s\n", cmd.Example)
		}
		fmt.Fprintf(stderr, "\nSee \"%s --help\".\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// say writes a line of the result.
func say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), fmt.Sprintf(format, args...))
	return err
}

// note tells the user something that is no part of the result.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), render.Text(fmt.Sprintf(format, args...)))
}

// A noter is [note] for one command, or keeps the notes on one hub of many.
type noter func(format string, args ...any)

func notesOf(cmd *cobra.Command) noter {
	return func(format string, args ...any) { note(cmd, format, args...) }
}
