// Package atomicfile writes a file whose name never stands for a part of it, even after a power failure.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Write gives path all that write produces, or else leaves it as it was.
func Write(path string, mode fs.FileMode, write func(io.Writer) error) (err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := createPartial(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	_ = file.Chmod(mode) // Some mounted folders have no modes, and the file is its owner's alone so far.
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The next attempt removes it anyway.
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// createPartial first removes what a killed attempt left. If that one is alive after all, its rename fails.
func createPartial(path string) (*os.File, error) {
	folder, prefix := filepath.Dir(path), "."+filepath.Base(path)+".partial-"
	neighbours, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("its folder does not exist")
	}
	for _, neighbour := range neighbours {
		if strings.HasPrefix(neighbour.Name(), prefix) {
			_ = os.Remove(filepath.Join(folder, neighbour.Name())) // It only takes up room.
		}
	}
	return os.CreateTemp(folder, prefix)
}

// syncFolder makes a rename outlast a power failure, since a purge may follow it.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		// It cannot sync a folder.
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// MakeFolder is [os.MkdirAll] for its owner alone, and outlasts a power failure too.
func MakeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}
