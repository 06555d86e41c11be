// Package api holds the exported API against that of the last release.
//
// It calls apidiff as a library: the command exits with 0 on a break, and its export data is large
// and names the files of the machine that wrote it.
package api

import (
	"bytes"
	"encoding/gob"
	"errors"
	"flag"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module, exportFile = "github.com/fleetfold/fleetfold", "release.gob.zst"

var release = flag.String("release", "", "first rewrite the export data from the source in this `folder`")

func TestTheReleasedAPIIsIntact(t *testing.T) {
	if *release != "" {
		writeExport(t, load(t, *release))
	}
	released, present := readExport(t), load(t, "../../..")
	for _, p := range present {
		if i := slices.IndexFunc(released, func(old *types.Package) bool { return old.Path() == p.Path() }); i >= 0 {
			resolveMovedTypes(released[i], p)
		}
	}
	report := apidiff.ModuleChanges(&apidiff.Module{Path: module, Packages: released}, &apidiff.Module{Path: module, Packages: present})
	for _, change := range report.Changes {
		if !change.Compatible {
			t.Error(change.Message)
		}
	}
}

// resolveMovedTypes treats a released type that has moved, and left an alias, as if it had stayed.
// apidiff then compares its fields and methods, where it would take the move itself for a break.
func resolveMovedTypes(released, present *types.Package) {
	for _, name := range released.Scope().Names() {
		old, wasType := released.Scope().Lookup(name).(*types.TypeName)
		alias, isType := present.Scope().Lookup(name).(*types.TypeName)
		if !wasType || !isType || old.IsAlias() {
			continue
		}
		if moved, ok := types.Unalias(alias.Type()).(*types.Named); ok && moved.Obj().Pkg() != present {
			*moved.Obj() = *types.NewTypeName(token.NoPos, present, name, moved)
		}
	}
}

// load returns the packages that another module can import.
func load(t *testing.T, dir string) (public []*types.Package) {
	all, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedFiles}, "./...")
	check(t, err)
	var paths []string
	for _, p := range all {
		if p.Name != "main" && len(p.GoFiles) > 0 && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			paths = append(paths, p.PkgPath)
		}
	}
	typed, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	check(t, err)
	if packages.PrintErrors(typed) > 0 {
		t.FailNow()
	}
	for _, p := range typed {
		public = append(public, p.Types)
	}
	return public
}

// An export is one package's export data. They have most of it in common, so they are compressed together.
type export struct {
	Path string
	Data []byte
}

func writeExport(t *testing.T, public []*types.Package) {
	var exports []export
	for _, p := range public {
		var data bytes.Buffer
		// An empty file set leaves the positions out.
		check(t, gcexportdata.Write(&data, token.NewFileSet(), p))
		exports = append(exports, export{p.Path(), data.Bytes()})
	}
	var file bytes.Buffer
	w, err := zstd.NewWriter(&file, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	check(t, err)
	check(t, errors.Join(gob.NewEncoder(w).Encode(exports), w.Close()))
	check(t, os.WriteFile(exportFile, file.Bytes(), 0o600))
}

func readExport(t *testing.T) (released []*types.Package) {
	file, err := os.ReadFile(exportFile)
	check(t, err)
	r, err := zstd.NewReader(bytes.NewReader(file))
	check(t, err)
	defer r.Close()
	var exports []export
	check(t, gob.NewDecoder(r).Decode(&exports))
	for _, e := range exports {
		p, err := gcexportdata.Read(bytes.NewReader(e.Data), token.NewFileSet(), map[string]*types.Package{}, e.Path)
		check(t, err)
		released = append(released, p)
	}
	return released
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
