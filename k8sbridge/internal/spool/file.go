// Package spool keeps bytes and lists in a temporary file, so that memory does not grow with them.
package spool

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
)

// A File holds its latest bytes in memory and the others on disk. Where the disk takes none, as in a
// container that is read-only, all stay in memory. Nothing may be appended while it is being read elsewhere.
//
// The zero value never uses the disk.
type File struct {
	// limit is how long tail may get, or 0 for no end.
	limit int
	disk  *os.File
	// stored counts the bytes on disk. tail follows them.
	stored int64
	tail   []byte
	err    atomic.Pointer[error]
}

// A Span is a place in a [File].
type Span struct {
	Offset int64
	Size   int
}

// New returns a file that holds about limit bytes in memory. It needs no closing.
func New(limit int) *File { return &File{limit: limit} }

// Append copies some bytes to the file's end.
func (f *File) Append(data []byte) Span {
	if f.limit > 0 && len(f.tail)+len(data) > f.limit && f.spill() != nil {
		f.limit = 0
	}
	span := Span{f.stored + int64(len(f.tail)), len(data)}
	f.tail = append(f.tail, data...)
	return span
}

func (f *File) spill() error {
	if f.disk == nil {
		disk, err := os.CreateTemp("", "fleetfold-input-")
		if err != nil {
			return err
		}
		f.disk = disk
		// Without a name, not even a kill leaves it behind. Windows removes no open file.
		if os.Remove(disk.Name()) != nil {
			runtime.AddCleanup(f, func(disk *os.File) { _, _ = disk.Close(), os.Remove(disk.Name()) }, disk)
		}
	}
	if _, err := f.disk.WriteAt(f.tail, f.stored); err != nil {
		return err
	}
	f.stored, f.tail = f.stored+int64(len(f.tail)), f.tail[:0]
	return nil
}

// Read returns a copy of what was appended. If it cannot, it returns nil, and [File.Err] says why.
func (f *File) Read(span Span) []byte {
	if span.Size == 0 {
		return nil
	}
	data := make([]byte, span.Size)
	if span.Offset >= f.stored {
		copy(data, f.tail[span.Offset-f.stored:])
	} else if _, err := f.disk.ReadAt(data, span.Offset); err != nil {
		f.fail(err)
		return nil
	}
	return data
}

func (f *File) fail(err error) {
	f.err.CompareAndSwap(nil, new(fmt.Errorf("read the input back from its temporary file: %w", err)))
}

// Err returns the first failure to read. Whatever was made of the file since then is incomplete.
func (f *File) Err() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}
