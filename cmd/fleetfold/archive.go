package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/embedded"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay/archive"
)

const standardInput = "-"

// openInput opens a file, or standard input. Either ends with the command's context, even while nothing comes.
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	source := io.NopCloser(cmd.InOrStdin())
	if path != standardInput {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, nil
		}
		source = file
	}
	r, w := io.Pipe()
	stop := context.AfterFunc(cmd.Context(), func() { w.CloseWithError(&os.PathError{Op: "read", Path: path, Err: context.Canceled}) })
	go func() {
		defer stop()
		defer source.Close()
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r, nil
}

// withSteps shows the progress of a job that has several steps.
func withSteps[T any](cmd *cobra.Command, job func(archive.Progress) (T, error)) (T, error) {
	var meter *progress.Meter
	shown, stop := "", func() {
		if meter != nil {
			meter.Stop()
		}
	}
	defer stop()
	return job(func(step string, done, total uint64) {
		if step != shown {
			stop()
			shown, meter = step, progress.Start(cmd.ErrOrStderr(), step)
		}
		meter.Set(done, total)
	})
}

// openThrowaway starts a store in a temporary folder, once prepare has had that.
func openThrowaway(ctx context.Context, s *store, logger *slog.Logger, prepare func(dir string) error) (err error) {
	// A reader such as head that stops early would otherwise end the process before it removes the folder.
	signal.Ignore(syscall.SIGPIPE)
	if s.throwaway, err = os.MkdirTemp("", "fleetfold-archive-"); err != nil {
		return err
	}
	if err = prepare(s.throwaway); err == nil {
		s.folder, err = embedded.Open(ctx, embedded.Options{Dir: s.throwaway, Logger: logger, Throwaway: true})
	}
	return err
}

// fillThrowaway restores an archive, so that every reading command works on it as on a store.
func fillThrowaway(cmd *cobra.Command, s *store, path string) error {
	input, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer input.Close()
	return unsound(path, fillFrom(cmd, s, input))
}

func fillFrom(cmd *cobra.Command, s *store, input io.Reader) error {
	restored, err := restore(cmd, s, input)
	if err != nil || len(restored.Undecided) == 0 {
		return err
	}
	note(cmd, "The worker was behind when this archive was exported, so its last decisions are derived from its facts.")
	return catchUp(cmd, s.hub, restored.Head.Sequence)
}

func restore(cmd *cobra.Command, s *store, input io.Reader) (archive.Restored, error) {
	return withSteps(cmd, func(progress archive.Progress) (archive.Restored, error) {
		return archive.Restore(cmd.Context(), s.hub, input, progress)
	})
}

// unsound names the file in which a fault was found.
func unsound(path string, err error) error {
	if _, is := errors.AsType[*archive.Fault](err); is {
		return fmt.Errorf("%s is not a sound archive: %w", inputName(path), err)
	}
	return err
}

func inputName(path string) string {
	if path == standardInput {
		return "standard input"
	}
	return path
}

// findArchive returns a file with the archive that import is given, or nil if it is given none. What
// can be read only once is copied, or else handed on as the command's standard input.
func findArchive(cmd *cobra.Command, paths []string) (file io.ReadSeekCloser, err error) {
	for i, path := range paths {
		info, statErr := os.Stat(path)
		regular := path != standardInput && statErr == nil && info.Mode().IsRegular()
		piped := path == standardInput || len(paths) == 1 && statErr == nil && info.Mode()&os.ModeNamedPipe != 0
		if !regular && !piped {
			continue
		}
		input, err := openInput(cmd, path)
		if err != nil {
			return nil, err
		}
		is, content := archive.Recognize(input)
		switch {
		case !is && piped:
			cmd.SetIn(content)
			paths[i] = standardInput
			continue
		case is && len(paths) > 1:
			err = usagef("%s is an archive, which is imported on its own", inputName(path))
		case is && piped:
			file, err = spool(content)
		case is:
			file, err = os.Open(path)
		}
		if err = errors.Join(err, input.Close()); is || err != nil {
			return file, err
		}
	}
	return nil, nil
}

// A spooled file is removed when it is closed.
type spooled struct{ *os.File }

func (s spooled) Close() error { return errors.Join(s.File.Close(), os.Remove(s.Name())) }

func spool(content io.Reader) (io.ReadSeekCloser, error) {
	temporary, err := os.CreateTemp("", "fleetfold-archive-")
	if err != nil {
		return nil, err
	}
	file := spooled{temporary}
	if _, err = io.Copy(temporary, content); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func importArchive(cmd *cobra.Command, destination *storeFlags, file io.ReadSeeker, path string, output format) error {
	for _, flag := range []string{"complete", "at", "rules", "record-resources"} {
		if typed(cmd, flag) {
			return usagef("--%s does not apply to an archive, which is restored as it is", flag)
		}
	}
	report, err := withSteps(cmd, func(progress archive.Progress) (archive.Report, error) {
		return archive.VerifyFile(cmd.Context(), file, archive.VerifyOptions{Progress: progress})
	})
	if report.Fault != nil {
		return unsound(path, report.Fault)
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return err
	}
	s, err := destination.open(cmd, warnings(cmd))
	if err != nil {
		return err
	}
	defer s.close()
	restored, err := restore(cmd, s, file)
	if err == nil {
		err = catchUp(cmd, s.hub, restored.Head.Sequence)
	}
	if err != nil {
		return unsound(path, err)
	}
	summary := fmt.Sprintf("Restored %d facts and %d decisions.", restored.Facts, restored.Decisions)
	if restored.Appended == 0 {
		summary = "The hub had this archive's facts already."
	} else if restored.Appended < restored.Facts {
		summary = "Finished an interrupted restore. " + summary
	}
	return output.printText(cmd, restored, fmt.Sprintf("%s Hub %s is at fact %d, %s.\nHead hash: %s",
		summary, s.hub.Name(), restored.Head.Sequence, render.Time(restored.Head.Time), restored.Head.Hash))
}
