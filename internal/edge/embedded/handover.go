package embedded

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// claimFile is locked by a process that wants the server at an address of its own.
	claimFile = "claim"
	// headStart is longer than a process takes between two tries of the folder's lock.
	headStart = 15 * poll
)

// A claim decides who serves: a process with an address of its own goes before those without, even if they came first.
// Being a lock, it ends with its process, however that ends.
type claim struct {
	// lock is exclusive for a process with an address. The others share it for a moment, to see whether it is held.
	lock *flock.Flock
	// fixed is set for a process with an address, and wanted until it has closed or has failed to serve there.
	fixed, wanted bool
}

func newClaim(options Options) claim {
	path := filepath.Join(options.Dir, claimFile)
	if options.Listen == "" {
		return claim{lock: flock.New(path, flock.SetFlag(os.O_RDONLY))}
	}
	return claim{lock: flock.New(path), fixed: true, wanted: true}
}

// take may fail, since another process's claim keeps the others back just as well.
func (c *claim) take() {
	if c.wanted {
		_, _ = c.lock.TryLock()
	}
}

// drop is for good, or an address that is taken would stop one server after another.
func (c *claim) drop() {
	c.wanted = false
	_ = c.lock.Unlock() // The lock also ends with the process.
}

// yields reports whether this process has to leave the server to another.
func (c *claim) yields() bool {
	if c.fixed {
		return false
	}
	free, err := c.lock.TryRLock()
	_ = c.lock.Unlock()
	return !free && err == nil
}

// takeLock lets others go first if the last server asked for no credentials and this one would. Among them
// may be an earlier release, which has none to give, and would stop recording.
func (f *Folder) takeLock() (bool, error) {
	locked, err := f.lock.TryLock()
	if !locked || f.dialed.Access != Unrestricted || f.mine.Access == Unrestricted {
		return locked, err
	}
	if err := f.lock.Unlock(); err != nil {
		return false, err
	}
	time.Sleep(headStart)
	return f.lock.TryLock()
}
