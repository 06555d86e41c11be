package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/plaintext"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/spool"
)

// readPath reads a file, or those in a folder.
func (in *Input) readPath(path string) (files []*inputFile, _ error) {
	names, isFolder, err := expand(path)
	if err != nil {
		return nil, place{File: path}.fault(pathless(err))
	}
	if len(names) == 0 {
		in.holes = append(in.holes, place{File: path}.faultf("it holds no YAML or JSON files"))
	}
	for _, name := range names {
		file, err := in.readFile(name)
		fault, _ := errors.AsType[*InputError](err)
		switch {
		case err == nil && file.hasContent:
			files, in.count = append(files, file), file.count
		case err == nil:
			in.skip(place{File: displayName(name)}.faultf("it is empty"))
		case isFolder && fault != nil && isStray(name):
			in.skip(place{name, fault.Line, fault.Path}.faultf("skipped the file, which does not hold Kubernetes objects: %w", fault.Err))
		default:
			return nil, err
		}
	}
	return files, nil
}

func (in *Input) skip(why *InputError) {
	in.holes, in.skipped = append(in.holes, why), append(in.skipped, why.File)
}

// expand returns a file, or the YAML and JSON files that are not hidden in a folder's tree.
func expand(path string) (files []string, isFolder bool, _ error) {
	if path == "-" {
		return []string{path}, false, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, false, err
	}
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
	return files, true, err
}

func (in *Input) readFile(path string) (*inputFile, error) {
	content := in.options.Stdin
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return nil, place{File: path}.fault(pathless(err))
		}
		defer opened.Close()
		content = opened
	}
	file := &inputFile{options: in.options, spool: in.spool, recording: spool.NewList[item](in.spool), count: in.count, kinds: map[events.Kind]bool{}}
	return file, readAhead(displayName(path), content, file.takeDocument)
}

// pathless drops a path that the message gives already.
func pathless(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op != "readdirent" {
		return failed.Err
	}
	return err
}

// strayProbe is how much of a file is searched for a hub's objects.
const strayProbe = 16 << 20

var (
	apiGroupField = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?([a-z.-]+)/`)
	// templateAction matches where a chart has one. A policy's own templates are in quotes or in a block of text.
	templateAction = regexp.MustCompile(`(?m)^\{\{|\{\{-? *(\.Values|\.Release|\.Chart|include )`)
)

// isStray reports whether a file that could not be taken in is something else altogether, such as
// a chart's template or a tool's settings. One that holds a hub's objects is damaged instead, and an
// answer without it would be wrong.
func isStray(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := plaintext.NewReader(file)
	if err != nil {
		return false
	}
	start, err := io.ReadAll(io.LimitReader(text, strayProbe))
	if err != nil {
		return false
	}
	if !jsonStart.Match(start) && templateAction.Match(start) {
		return true
	}
	return !slices.ContainsFunc(apiGroupField.FindAllSubmatch(start, -1), func(match [][]byte) bool {
		return slices.ContainsFunc(products.Kinds, func(known *product.Descriptor) bool { return known.Kind.Group() == string(match[1]) })
	})
}
