package segment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fleetfold/fleetfold/internal/atomicfile"
)

// An Archive keeps files under names whose parts are separated by slashes. It is safe for concurrent use.
type Archive interface {
	// Place returns the folder's absolute path, or the bucket's URL.
	Place() string
	// Put returns once the file is durable. Its name never stands for a part of it.
	Put(ctx context.Context, name string, content *io.SectionReader) error
	// ReadAt fills part. It returns [fs.ErrNotExist] for a missing file, and [io.ErrUnexpectedEOF] for one that is too short.
	ReadAt(ctx context.Context, name string, part []byte, offset int64) error
}

// A Folder is an [Archive] at an absolute path.
type Folder string

// Place implements [Archive].
func (f Folder) Place() string { return string(f) }

func (f Folder) path(name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return "", fmt.Errorf("%q is no name of a file in an archive", name)
	}
	return filepath.Join(string(f), local), nil
}

// Put implements [Archive].
func (f Folder) Put(_ context.Context, name string, content *io.SectionReader) error {
	path, err := f.path(name)
	if err == nil {
		err = atomicfile.MakeFolder(filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(path, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// ReadAt implements [Archive].
func (f Folder) ReadAt(_ context.Context, name string, part []byte, offset int64) error {
	path, err := f.path(name)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.ReadAt(part, offset); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Unreachable stands for an archive that could not be opened, so that only a question which needs it fails.
type Unreachable struct {
	Name string
	Err  error
}

// Place implements [Archive].
func (u Unreachable) Place() string { return u.Name }

// Put implements [Archive].
func (u Unreachable) Put(context.Context, string, *io.SectionReader) error { return u.Err }

// ReadAt implements [Archive].
func (u Unreachable) ReadAt(context.Context, string, []byte, int64) error { return u.Err }
