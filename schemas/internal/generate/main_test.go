package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheCommittedFilesAreUpToDate(t *testing.T) {
	t.Chdir("../..")
	files, err := generate("../events")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(name); !bytes.Equal(got, want) {
			t.Errorf("schemas/%s is out of date: run go generate ./schemas", name)
		}
	}
	committed, _ := filepath.Glob(filepath.Join(eventsFolder, "*"))
	for _, name := range committed {
		if files[name] == nil {
			t.Errorf("schemas/%s describes no event: run go generate ./schemas", name)
		}
	}
}
