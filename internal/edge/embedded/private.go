package embedded

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/nats-io/nats-server/v2/server"
)

// IndexFolder is where a data folder keeps each hub's index.
const IndexFolder = "index"

// makePrivate closes the store's own files to other users, as after a copy that widened them. It leaves
// the folder itself alone, which may be the user's home or hold other things.
func makePrivate(dir string, logger *slog.Logger) {
	// There the files inherit the folder's access list, and modes say nothing.
	if runtime.GOOS == "windows" {
		return
	}
	if info, err := os.Stat(dir); err == nil && info.Mode()&0o002 != 0 {
		logger.Warn("any user of this machine can write to the data folder, and so replace the store: run chmod o-w on it", "folder", dir)
	}
	for _, name := range []string{server.JetStreamStoreDir, IndexFolder, asideFolder, headsFile, lockFile, claimFile} {
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&0o077 == 0 || info.Mode()&os.ModeSymlink != 0 {
			continue
		}
		if err := os.Chmod(path, info.Mode()&^0o077); err != nil {
			logger.Warn("a part of the store is open to other users, and cannot be made private", "error", err)
		} else {
			logger.Info("a part of the store was open to other users, and is now private", "path", path)
		}
	}
}

// writePrivate makes a new file, so that it takes on neither the mode nor the target of what was there.
func writePrivate(path string, content []byte) error {
	if err := ignoreAbsence(os.Remove(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
