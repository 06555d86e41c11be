package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
)

// setAsideUnfinished deals with streams whose creation was killed between their description and its
// checksum. The server skips such a stream at each start, and creating it again does not write the
// checksum while the description is there, so all that it then took would vanish with the next restart.
func setAsideUnfinished(dir string) error {
	streams := filepath.Join(dir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
	folders, _ := os.ReadDir(streams) // A new store has none, and the server reports any other fault.
	for _, folder := range folders {
		sum, err := os.Stat(filepath.Join(streams, folder.Name(), server.JetStreamMetaFileSum))
		if unfinished := errors.Is(err, fs.ErrNotExist) || err == nil && sum.Size() == 0; !unfinished {
			continue
		}
		description := filepath.Join(streams, folder.Name(), server.JetStreamMetaFile)
		if err := os.Rename(description, description+".unfinished"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("set an unfinished stream aside: %w", err)
		}
	}
	return nil
}
