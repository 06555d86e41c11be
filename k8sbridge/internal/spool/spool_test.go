package spool

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

type entry struct{ Key, Serial int }

func byKey(a, b *entry) int { return cmp.Compare(a.Key, b.Key) }

func fill(file *File, count int) (*List[entry], []*entry) {
	list, random := NewList[entry](file), rand.New(rand.NewPCG(1, 1)) //nolint:gosec // It is meant to repeat.
	var want []*entry
	for i := range count {
		want = append(want, &entry{random.IntN(1000), i})
		list.Add(want[i])
	}
	return list, want
}

func equal(a, b *entry) bool { return *a == *b }

func TestListsSortAsSlicesDo(t *testing.T) {
	for _, count := range []int{0, 1, runLength, 4*runLength + 7} {
		file := New(1000)
		list, want := fill(file, count)
		if list.Len() != count || !slices.EqualFunc(slices.Collect(list.All), want, equal) {
			t.Errorf("%d values do not come back as they were added", count)
		}
		slices.SortStableFunc(want, byKey)
		if !slices.EqualFunc(slices.Collect(list.Sorted(byKey)), want, equal) || file.Err() != nil {
			t.Errorf("%d values are not sorted stably: %v", count, file.Err())
		}
	}
}

func TestWhereBytesAreKept(t *testing.T) {
	for name, test := range map[string]struct {
		file     *File
		folder   string
		inMemory int
	}{
		"beyond the limit":      {New(100), "", 100},
		"the zero value":        {new(File), "", 10_000},
		"with no folder to use": {New(100), "missing", 10_000},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			t.Setenv("TMPDIR", filepath.Join(folder, test.folder))
			var spans []Span
			for i := range byte(200) {
				spans = append(spans, test.file.Append(bytes.Repeat([]byte{i}, 50)))
			}
			for i := range byte(200) {
				if got := test.file.Read(spans[i]); !bytes.Equal(got, bytes.Repeat([]byte{i}, 50)) {
					t.Fatalf("span %d holds %v", i, got)
				}
			}
			if runtime.GOOS != "windows" && len(test.file.tail) != test.inMemory {
				t.Errorf("%d bytes are in memory, not %d", len(test.file.tail), test.inMemory)
			}
			if left, _ := os.ReadDir(folder); len(left) > 0 {
				t.Errorf("a kill would leave %s behind", left[0].Name())
			}
		})
	}
}

func TestAFailedReadIsKept(t *testing.T) {
	file := New(1000)
	list, want := fill(file, runLength)
	if err := file.disk.Truncate(chunkBytes + 100); err != nil {
		t.Fatal(err)
	}
	got := slices.Collect(list.All)
	if len(got) == len(want) || !slices.EqualFunc(got, want[:len(got)], equal) {
		t.Errorf("it gave %d of %d values, or went on after a hole", len(got), len(want))
	}
	if err := file.Err(); err == nil || !strings.Contains(err.Error(), "temporary file") {
		t.Errorf("the error is %v", err)
	}
}
