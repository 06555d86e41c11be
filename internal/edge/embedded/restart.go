package embedded

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

const (
	// probeSize is room for the block that a stream is writing and for its compressed copy.
	probeSize     = 16 << 20
	probeFile     = "probe"
	probeInterval = time.Second
)

// restartWhenWritable restarts the server once the disk takes writes again. After one failed write, such as on a
// full disk, a NATS stream stays readable but refuses every other until it is restarted.
func (f *Folder) restartWhenWritable(broken *instance) {
	f.options.Logger.Error("a write to the data folder failed, so recording has stopped; it goes on once the disk has room", "folder", f.options.Dir)
	// The first pause keeps a fault that the probe does not meet from restarting the server without a break.
	for gone := false; !gone; gone = f.restartIfWritable(broken) {
		time.Sleep(probeInterval)
	}
}

// restartIfWritable reports whether the broken server is gone. The connection's dialer starts the next.
func (f *Folder) restartIfWritable(broken *instance) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.server != broken {
		return true
	}
	if f.probe() != nil {
		return false
	}
	f.options.Logger.Info("the data folder takes writes again")
	f.mine = broken.endpoint
	f.shutDown()
	return true
}

// HasRoom reports whether the disk takes the writes that the server needs to go on.
func (f *Folder) HasRoom() bool { return f.probe() == nil }

func (f *Folder) probe() error {
	path := filepath.Join(f.options.Dir, probeFile)
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	// Random bytes take their room even on a file system that compresses.
	_, err = io.CopyN(file, rand.Reader, probeSize)
	// Another process that probes may have removed it.
	return errors.Join(err, file.Sync(), file.Close(), os.RemoveAll(path))
}
