// Package archives opens the places that segments are kept in: folders, and buckets of any S3-compatible store.
package archives

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// Open reads a folder's path, or an s3:// URL. It does not look at the place.
func Open(place string) (eventlog.Archive, error) {
	if rest, isBucket := strings.CutPrefix(place, scheme); isBucket {
		return openBucket(rest)
	}
	if place == "" || strings.Contains(place, "://") {
		return nil, errors.New("give a folder, or a URL such as s3://BUCKET/PREFIX")
	}
	path, err := filepath.Abs(place)
	return segment.Folder(path), err
}

// OpenFile is [Open] for the place of a file, and returns the file's name in that.
func OpenFile(place string) (_ eventlog.Archive, name string, _ error) {
	folder, name := filepath.Split(place)
	archive, err := Open(cmp.Or(folder, "."))
	return archive, name, err
}

// Recorded implements [eventlog.Archives]. It opens each place once, and so shares its connections.
type Recorded struct {
	// Moved, unless nil, stands in for whichever place a log has recorded.
	Moved eventlog.Archive
	known sync.Map
}

// Open implements [eventlog.Archives].
func (r *Recorded) Open(place string) (eventlog.Archive, error) {
	if r.Moved != nil {
		return r.Moved, nil
	}
	if known, ok := r.known.Load(place); ok {
		return known.(eventlog.Archive), nil
	}
	archive, err := Open(place)
	if err == nil {
		r.known.Store(place, archive)
	}
	return archive, err
}
