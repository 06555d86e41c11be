// Package evidence reads and writes a bundle: a compliance report, the archive that it is computed from, and
// a signed checkpoint of that archive's last fact.
package evidence

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

// format rises when an earlier release would misjudge a bundle.
const format = 1

// The files of a bundle. It may have no others, since nothing would check them.
const (
	manifestFile   = "manifest.json"
	reportFile     = "report.json"
	CheckpointFile = "log.checkpoint"
	ArchiveFile    = "log.jsonl.zst"
)

var files = []string{manifestFile, reportFile, CheckpointFile, ArchiveFile}

const maxManifest = 4 << 20

// A Manifest is the question that a bundle's report answers. Nothing signs it.
type Manifest struct {
	Format int    `json:"format"`
	Hub    string `json:"hub"`
	// From and To are facts or times. Without them the range runs to that end of the archive.
	From       string   `json:"from,omitempty"`
	To         string   `json:"to,omitempty"`
	Clusters   []string `json:"clusters,omitempty"`
	Standards  []string `json:"standards,omitempty"`
	Categories []string `json:"categories,omitempty"`
	Controls   []string `json:"controls,omitempty"`
}

// unbounded is the text of the zero point.
const unbounded = "head"

// NewManifest writes a question down.
func NewManifest(hub string, o report.ComplianceOptions) Manifest {
	text := func(p replay.Point) string { return strings.TrimPrefix(p.String(), unbounded) }
	return Manifest{format, hub, text(o.From), text(o.To), o.Clusters, o.Standards, o.Categories, o.Controls}
}

// Options returns the question, which always asks for episodes.
func (m Manifest) Options() (report.ComplianceOptions, error) {
	from, fromErr := replay.ParsePoint(cmp.Or(m.From, unbounded), time.Time{})
	to, toErr := replay.ParsePoint(cmp.Or(m.To, unbounded), time.Time{})
	return report.ComplianceOptions{
		Options: report.Options{From: from, To: to, Clusters: m.Clusters}, Standards: m.Standards, Categories: m.Categories, Controls: m.Controls,
		Episodes: true,
	}, cmp.Or(fromErr, toErr)
}

// Write writes a bundle as a zip file. The archive is compressed already.
func Write(w io.Writer, manifest Manifest, r report.ComplianceReport, checkpoint string, archive io.Reader) error {
	bundle := zip.NewWriter(w)
	add := func(name string, method uint16, write func(io.Writer) error) error {
		file, err := bundle.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: r.Head.Time})
		if err != nil {
			return err
		}
		return write(file)
	}
	return cmp.Or(
		add(manifestFile, zip.Deflate, func(w io.Writer) error { return render.JSON(w, manifest) }),
		add(reportFile, zip.Deflate, func(w io.Writer) error { return render.JSON(w, r) }),
		add(CheckpointFile, zip.Deflate, func(w io.Writer) error { _, err := io.WriteString(w, checkpoint); return err }),
		add(ArchiveFile, zip.Store, func(w io.Writer) error { _, err := io.Copy(w, archive); return err }),
		bundle.Close(),
	)
}

// A Bundle is an open file. Nothing in it has been checked but its form.
type Bundle struct {
	Manifest   Manifest
	Checkpoint string
	zip        *zip.ReadCloser
}

// Open reads a bundle's manifest and checkpoint.
func Open(path string) (*Bundle, error) {
	file, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("%s is not a zip file, or not a whole one", path)
	}
	if err != nil {
		return nil, err
	}
	b := &Bundle{zip: file}
	if err := b.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is not a sound evidence bundle: %w", path, err), b.Close())
	}
	return b, nil
}

func (b *Bundle) load() error {
	err := b.read(manifestFile, func(r io.Reader) error { return json.UnmarshalRead(io.LimitReader(r, maxManifest), &b.Manifest) })
	switch {
	case err != nil:
		return err
	case b.Manifest.Format != format:
		return fmt.Errorf("it has format %d, and this release reads format %d", b.Manifest.Format, format)
	}
	expected := slices.Clone(files)
	for _, file := range b.zip.File {
		i := slices.Index(expected, file.Name)
		if i < 0 {
			return fmt.Errorf("it has an extra file, %.100q, which nothing vouches for", file.Name)
		}
		expected = slices.Delete(expected, i, i+1)
	}
	if len(expected) > 0 {
		return fmt.Errorf("it lacks %s", expected[0])
	}
	_, err = b.Manifest.Options()
	return cmp.Or(err, events.CheckHub(b.Manifest.Hub), b.read(CheckpointFile, func(r io.Reader) (err error) {
		b.Checkpoint, err = signed.ReadText(r)
		return err
	}))
}

// Close closes the file.
func (b *Bundle) Close() error { return b.zip.Close() }

func (b *Bundle) read(name string, use func(io.Reader) error) error {
	file, err := b.zip.Open(name)
	if err != nil {
		return fmt.Errorf("it lacks %s", name)
	}
	defer file.Close()
	if err := use(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// ReadArchive hands the archive to a function.
func (b *Bundle) ReadArchive(use func(io.Reader) error) error { return b.read(ArchiveFile, use) }

// FirstDifference returns the first line at which the bundle's report is not the given one, or 0.
func (b *Bundle) FirstDifference(r report.ComplianceReport) (line int, _ error) {
	var want bytes.Buffer
	if err := render.JSON(&want, r); err != nil {
		return 0, err
	}
	var got []byte
	err := b.read(reportFile, func(r io.Reader) (err error) {
		got, err = io.ReadAll(io.LimitReader(r, int64(want.Len())+1))
		return err
	})
	if err != nil || bytes.Equal(got, want.Bytes()) {
		return 0, err
	}
	line, rest := 1, want.Bytes()
	for own := range bytes.Lines(got) {
		if !bytes.HasPrefix(rest, own) {
			break
		}
		line, rest = line+1, rest[len(own):]
	}
	return line, nil
}
