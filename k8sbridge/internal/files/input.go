// Package files reads manifests, dumps and watch recordings, and plays them through a recorder as a bridge would have seen them.
package files

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/spool"
)

// spoolMemory is how much trimmed input is held in memory. A test lowers it.
var spoolMemory = 8 << 20

// ReadOptions say how files are read.
type ReadOptions struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// KeepPayloads keeps whole objects in memory, for [Input.Evaluate]. Such input cannot be imported.
	KeepPayloads bool
	// Warn, unless nil, is told of what is odd but does not stop the reading, such as a malformed object.
	// Importing or evaluating the input may add to that.
	Warn func(*InputError)
	// Progress, unless nil, is told how many objects have been read.
	Progress func(objects uint64)
}

// Input is the checked and trimmed content of some files. Their manifests and dumps form one
// listing, and their watch events one recording.
type Input struct {
	options ReadOptions
	spool   *spool.File
	// listing has the newest version given of each object, in the order of first mention.
	listing []*item
	listed  map[events.Ref]*item
	// hasListing is also set by an empty List.
	hasListing bool
	// kinds are those of which the input has an object or a typed list, which may be empty.
	kinds map[events.Kind]bool
	// recording is in the order in which its events happened. Either all of them have a time, or none.
	recording *spool.List[item]
	// firstEvent is nil if it is empty.
	firstEvent *item
	// datedEvents counts those that came with a time.
	datedEvents int
	// nameless are the documents that have a kind and no name, such as a Kustomization.
	nameless []*item
	pages    []page
	// holes are the places where objects may be missing, and skipped the files among them that were left out.
	holes   []*InputError
	skipped []string
	// date is when the objects themselves say that the listing was taken.
	date  dumpDate
	count uint64
}

// ReadFiles returns an [*InputError] for the first thing that is not valid.
func ReadFiles(paths []string, options ReadOptions) (*Input, error) {
	if options.Warn == nil {
		options.Warn = func(*InputError) {}
	}
	if options.Progress == nil {
		options.Progress = func(uint64) {}
	}
	in := &Input{options: options, listed: map[events.Ref]*item{}, kinds: map[events.Kind]bool{}}
	in.spool = spool.New(spoolMemory)
	if options.KeepPayloads {
		// A Secret's values must not reach the disk.
		in.spool = new(spool.File)
	}
	var watches []*watch
	for _, path := range paths {
		files, err := in.readPath(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			in.add(file)
			if file.recording.Len() > 0 {
				watches = append(watches, &watch{file.recording, map[int]time.Time{}})
			}
		}
	}
	in.holes = append(in.holes, missingPages(in.pages)...)
	if !in.hasListing && len(watches) == 0 {
		return nil, in.nothingFound(paths)
	}
	in.warnOfEach(in.holes, "files are skipped or incomplete")
	now := time.Now().UTC()
	if err := in.mergeWatches(watches, now); err != nil {
		return nil, err
	}
	in.date = dateDump(in.undatedItems(), now)
	return in, in.spool.Err()
}

func (in *Input) add(file *inputFile) {
	in.hasListing = in.hasListing || file.hasListing
	maps.Copy(in.kinds, file.kinds)
	in.nameless = append(in.nameless, file.nameless...)
	in.pages = append(in.pages, file.pages...)
	in.holes = append(in.holes, file.failures...)
	var replaced []*InputError
	for _, found := range file.listing {
		earlier := in.listed[found.Ref]
		if earlier == nil {
			in.listed[found.Ref], in.listing = found, append(in.listing, found)
			continue
		}
		if earlier.UID != found.UID && earlier.UID != "" && found.UID != "" {
			replaced = append(replaced, found.Place.faultf("%s is also in %s, with another UID: are these dumps of one hub? The newer is taken",
				found.Ref, earlier.Place.File))
		}
		if found.Version == 0 || found.Version >= earlier.Version {
			*earlier = *found
		}
	}
	in.warnOfEach(replaced, "objects have two UIDs")
	in.warnOfEach(file.misnamed, "objects have such names")
	for _, warning := range file.malformed {
		in.options.Warn(warning)
	}
}

func (in *Input) nothingFound(paths []string) error {
	const nothing = "no Kubernetes objects or watch events found"
	whole := place{File: displayName(strings.Join(paths, ", "))}
	if len(in.holes) == 1 && in.holes[0].File == whole.File {
		return &InputError{File: whole.File, Line: in.holes[0].Line, Err: fmt.Errorf("%s: %w", nothing, in.holes[0].Err)}
	}
	in.warnOfEach(in.holes, "files are skipped or incomplete")
	return whole.faultf(nothing)
}

// maxWarnings keeps a folder of thousands of stray files from burying the answer.
const maxWarnings = 20

// warnOfEach gives the first of some warnings, and then says of how many more a summary holds.
func (in *Input) warnOfEach(warnings []*InputError, summary string) {
	for i, warning := range warnings {
		if more := len(warnings) - i - 1; i == maxWarnings && more > 0 {
			in.options.Warn(place{File: warning.File}.faultf("this and %d more %s", more, summary))
			return
		}
		in.options.Warn(warning)
	}
}

// hasKind reports whether the input has any of the products' kinds that pass a test.
func (in *Input) hasKind(test func(*product.Descriptor) bool) bool {
	return slices.ContainsFunc(products.Kinds, func(known *product.Descriptor) bool { return in.kinds[known.Kind] && test(known) })
}

// undatedItems returns the objects that have no time but those that they mention.
func (in *Input) undatedItems() iter.Seq[*item] {
	if in.firstDated() != nil {
		return slices.Values(in.listing)
	}
	return in.items
}

// items yields the listing and then the recording.
func (in *Input) items(yield func(*item) bool) {
	for _, found := range in.listing {
		if !yield(found) {
			return
		}
	}
	in.recording.All(yield)
}

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// Objects returns the input's manifests as trimmed additions, in the order of their first mention,
// with heartbeats judged at now. It refuses watch events, which are changes and not manifests.
func (in *Input) Objects(now time.Time) ([]events.ObjectChange, error) {
	if in.firstEvent != nil {
		return nil, in.firstEvent.Place.faultf("this is a watch event, and only manifests can be applied")
	}
	objects := make([]events.ObjectChange, len(in.listing))
	for i, found := range in.listing {
		objects[i] = in.whole(found).Change(events.ObjectAdded)
		objects[i].Heartbeat = found.HeartbeatAt(now)
	}
	return objects, in.spool.Err()
}
