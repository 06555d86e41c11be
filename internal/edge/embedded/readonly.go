package embedded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// ReadOnly reports whether a data folder cannot be written, or is marked as not to be.
func ReadOnly(dir string) bool {
	if info, err := os.Stat(dir); err == nil && info.Mode()&0o200 == 0 {
		return true
	}
	return refusesWrites(filepath.Join(dir, lockFile), os.O_CREATE)
}

func refusesWrites(path string, flags int) bool {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err == nil {
		_ = file.Close() // Nothing was written.
	}
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// Mirror makes of an empty folder a data folder with the content of a read-only one, since the server
// cannot run without writing. Full blocks that nothing can change are linked, and the rest is copied.
func Mirror(dir, mirror string) error {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryRLock(); !locked && err == nil {
		return fmt.Errorf("data folder %s is read-only here, and another process is writing to it: give --nats the address that its \"fleetfold status\" shows", dir)
	}
	defer lock.Close()
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	full := map[string]bool{}
	for _, name := range listStreams(dir) {
		blocks := stream{dir, name}.blocks()
		for i, b := range blocks {
			full[b.path] = i < len(blocks)-1
		}
	}
	err = fs.WalkDir(os.DirFS(dir), server.JetStreamStoreDir, func(name string, entry fs.DirEntry, err error) error {
		switch from, to := filepath.Join(dir, name), filepath.Join(mirror, name); {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(to, 0o700)
		case full[from] && refusesWrites(from, 0) && os.Symlink(from, to) == nil:
			return nil
		default:
			return copyFile(from, to)
		}
	})
	if err == nil {
		err = ignoreAbsence(copyFile(filepath.Join(dir, headsFile), filepath.Join(mirror, headsFile)))
	}
	if err != nil {
		return fmt.Errorf("read data folder %s: %w", dir, err)
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	return errors.Join(err, destination.Close())
}
