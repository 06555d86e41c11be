package embedded

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// asideFolder, in a data folder, keeps each damaged file as it was found.
const asideFolder = "damaged"

// A stream is the files of one stream. Only the holder of the folder's lock changes them, while no server runs.
type stream struct{ data, name string }

func streamsPath(data string) string {
	return filepath.Join(data, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
}

// listStreams leaves out the streams that are being deleted.
func listStreams(data string) (names []string) {
	folders, _ := os.ReadDir(streamsPath(data)) // A new store has none, and the server reports any other fault.
	for _, folder := range folders {
		if folder.IsDir() && !strings.HasPrefix(folder.Name(), ".") {
			names = append(names, folder.Name())
		}
	}
	return names
}

func (s stream) path(names ...string) string {
	return filepath.Join(streamsPath(s.data), s.name, filepath.Join(names...))
}

func (s stream) holdsFacts() bool {
	_, part := streams.Split(s.name)
	return part == streams.Facts
}

// isCache reports whether the stream is an object store whose content can be made again.
func (s stream) isCache() bool {
	return strings.HasPrefix(s.name, "OBJ_") && !strings.HasSuffix(s.name, "_bases")
}

func (s stream) files() []fs.DirEntry {
	files, _ := os.ReadDir(s.path("msgs")) // A stream may have none yet, and the server reports any other fault.
	return files
}

// blocks are in order.
func (s stream) blocks() (blocks []block) {
	for _, file := range s.files() {
		digits, isBlock := strings.CutSuffix(file.Name(), ".blk")
		if number, err := strconv.Atoi(digits); isBlock && err == nil {
			blocks = append(blocks, block{stream: s.name, path: s.path("msgs", file.Name()), number: number})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(a.number, b.number) })
	return blocks
}

func (s stream) empty() bool {
	return !slices.ContainsFunc(s.blocks(), func(b block) bool {
		info, err := os.Stat(b.path)
		return err != nil || info.Size() > 0
	})
}

// fingerprint changes with the name, size, time or end of any file of the stream's messages. The end is a checksum,
// and tells one block from another of its size that has taken its place.
func (s stream) fingerprint() uint32 {
	var listing []byte
	for _, file := range s.files() {
		if info, err := file.Info(); err == nil {
			listing = fmt.Appendln(listing, file.Name(), info.Size(), info.ModTime().UnixNano(), endOf(s.path("msgs", file.Name()), info.Size()))
		}
	}
	return crc32.ChecksumIEEE(listing)
}

// endOf returns zeros for a file that cannot be read, which the inspection then reports.
func endOf(path string, size int64) (end [checksumSize]byte) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = file.ReadAt(end[:], max(size-checksumSize, 0))
	}
	return end
}

// forgetState has the server read every block at its next start, in place of trusting what it noted at its last stop.
func (s stream) forgetState() error { return ignoreAbsence(os.Remove(s.path("msgs", "index.db"))) }

// setAside keeps a file's content. It returns where, or nothing if that was done before.
func (s stream) setAside(path string, content []byte) (string, error) {
	sum := sha256.Sum256(content)
	kept := filepath.Join(s.data, asideFolder, s.name, fmt.Sprintf("%s.%x", filepath.Base(path), sum[:4]))
	if _, err := os.Stat(kept); err == nil {
		return "", nil
	}
	if err := replaceFile(kept, content); err != nil {
		return "", fmt.Errorf("%s is damaged, and cannot be set aside: %w", path, err)
	}
	return kept, nil
}

// replaceFile leaves either the old content or the new, whenever the power fails.
func replaceFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
