package k8sbridge

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// ReadOptions say how files are read.
type ReadOptions struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// KeepPayloads keeps whole objects in memory, for [Input.Evaluate]. Such input cannot be imported.
	KeepPayloads bool
	// Warn, unless nil, is told of what is odd but does not stop the reading, such as a malformed object.
	Warn func(*InputError)
	// Progress, unless nil, is told how many objects have been read.
	Progress func(objects uint64)
}

// Input is the checked and trimmed content of some files. Their manifests and dumps form one
// listing, and their watch events one recording.
type Input struct {
	options ReadOptions
	// listing has the last version given of each object, in the order of first mention.
	listing []*item
	listed  map[events.Ref]*item
	// hasListing is also set by an empty List.
	hasListing bool
	// recording is in the order of time, after the events that have none.
	recording []*item
	// newest is the latest time that the objects themselves mention.
	newest time.Time
	count  uint64
}

// An item is one object of a listing, or one event of a recording.
type item struct {
	// observation is nil for an event that only shows the passing of time.
	*observation
	place   place
	time    time.Time
	deleted bool
	// payload is the whole object, if payloads are kept.
	payload object
}

// ReadFiles reads manifests, kubectl dumps and watch recordings, from files or folders of them. It
// returns an [*InputError] for the first thing that is not valid.
func ReadFiles(paths []string, options ReadOptions) (*Input, error) {
	if options.Warn == nil {
		options.Warn = func(*InputError) {}
	}
	input := &Input{options: options, listed: map[events.Ref]*item{}}
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			return nil, place{file: path}.fault(pathless(err))
		}
		found := false
		for _, file := range files {
			documents, err := input.readFile(file)
			if err != nil {
				return nil, err
			}
			found = found || documents > 0
		}
		if !found && len(paths) > 1 {
			options.Warn(place{file: displayName(path)}.faultf("it holds no documents"))
		}
	}
	if !input.hasListing && len(input.recording) == 0 {
		return nil, place{file: displayName(strings.Join(paths, ", "))}.faultf("no Kubernetes objects or watch events found")
	}
	// kubectl watches one kind at a time, so several recordings usually overlap.
	slices.SortStableFunc(input.recording, func(a, b *item) int { return a.time.Compare(b.time) })
	return input, nil
}

// expand returns a file, or the YAML and JSON files that are not hidden in a folder's tree.
func expand(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json", ".jsonl", ".ndjson"}, extension) {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// pathless drops a path that the message gives already.
func pathless(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op != "readdirent" {
		return failed.Err
	}
	return err
}

func (in *Input) readFile(path string) (documents int, err error) {
	content := in.options.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return 0, place{file: path}.fault(pathless(err))
		}
		defer file.Close()
		content = file
	}
	first := len(in.recording)
	err = readAhead(displayName(path), content, func(at place, document any) error {
		if document != nil {
			documents++
		}
		return in.takeDocument(at, document)
	})
	if err != nil {
		return 0, err
	}
	return documents, in.settleTimes(in.recording[first:])
}
