package eventlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// An Archive is a folder or a bucket that holds segments.
type Archive = segment.Archive

// Archives open the place that a seal has recorded: an absolute path, or an s3:// URL.
type Archives interface {
	Open(place string) (Archive, error)
}

// Sealed describes the part of a log that lies in segments.
type Sealed struct {
	Through events.Position `json:"through"`
	// Archive is their folder or bucket.
	Archive  string `json:"archive"`
	Segments int    `json:"segments"`
	Bytes    int64  `json:"bytes"`
}

// Sealed returns nil for a log that has no segments. It does not look at the archive.
func (l *Log) Sealed(ctx context.Context) (*Sealed, error) {
	seal, err := l.Pruning(ctx)
	if err != nil || seal.Sealed == nil {
		return nil, err
	}
	catalog, err := l.catalog(ctx, seal)
	if err != nil {
		return nil, err
	}
	sealed := &Sealed{Through: seal.Through, Archive: seal.Archive, Segments: len(catalog.Segments)}
	for _, entry := range catalog.Segments {
		sealed.Bytes += entry.Size()
	}
	return sealed, nil
}

// A knownCatalog spares each question the same read.
type knownCatalog struct {
	digest  events.Hash
	catalog *segment.Catalog
}

// Beginning returns the prune before which the log cannot be read, or the zero value. Unlike [Log.Pruning] it passes over seals.
func (l *Log) Beginning(ctx context.Context) (Pruning, error) {
	pruning, err := l.Pruning(ctx)
	if err != nil || pruning.Sealed == nil {
		return pruning, err
	}
	if pruning.Sealed.Pruned == 0 {
		return Pruning{}, nil
	}
	catalog, err := l.catalog(ctx, pruning)
	if err != nil {
		return Pruning{}, err
	}
	return Pruning{Pruned: catalog.Start, Fact: pruning.Sealed.Pruned}, nil
}

// Segments returns a reader of those that a seal names. It does not reach for the archive yet.
//
// Deprecated: internal to fleetfold. The functions of package replay read through segments by themselves.
func (l *Log) Segments(ctx context.Context, seal Pruning) (*segment.Reader, error) {
	catalog, err := l.catalog(ctx, seal)
	if err != nil {
		return nil, err
	}
	archive, err := l.hub.store.openArchive(seal.Archive)
	if err != nil {
		archive = segment.Unreachable{Name: seal.Archive, Err: err}
	}
	return segment.NewReader(catalog, archive), nil
}

func (s *Store) openArchive(place string) (Archive, error) {
	if s.options.Archives != nil {
		return s.options.Archives.Open(place)
	}
	if !filepath.IsAbs(place) {
		return nil, errors.New("the store was opened without Options.Archives, and so reaches only folders")
	}
	return segment.Folder(place), nil
}

func (l *Log) catalog(ctx context.Context, seal Pruning) (*segment.Catalog, error) {
	digest := seal.Sealed.Catalog
	if known, ok := l.hub.store.catalogs.Load(l.hub.name); ok && known.(knownCatalog).digest == digest && !l.strict {
		return known.(knownCatalog).catalog, nil
	}
	var lines [][]byte
	err := l.hub.scanBase(ctx, digest, func(line []byte) { lines = append(lines, bytes.Clone(line)) })
	if err != nil {
		return nil, l.baseError(ctx, seal, fmt.Errorf("the catalog of segments, stored as %w", err))
	}
	catalog, err := segment.ParseCatalog(lines)
	if err != nil {
		return nil, fmt.Errorf("the catalog of segments: %w", err)
	}
	l.hub.store.catalogs.Store(l.hub.name, knownCatalog{digest, catalog})
	return catalog, nil
}

// MarkSealed stores a catalog, and appends the fact that commits the log to it and to a stored base.
//
// Deprecated: internal to fleetfold. Use archive.Seal.
func (l *Log) MarkSealed(ctx context.Context, base *events.Base, place string, catalog *segment.Catalog, sealed events.Sealed) error {
	lines, err := catalog.Lines()
	if err != nil {
		return err
	}
	// A catalog is stored as a base is, and lives as long.
	sealed.Catalog, sealed.Segments = events.SumLines(lines), len(catalog.Segments)
	if err := l.hub.SaveBase(ctx, &events.Base{Digest: sealed.Catalog, Lines: lines}); err != nil {
		return err
	}
	return l.mark(ctx, base, place, &sealed)
}

// sealedAfter returns a reader of the segments if they have the facts after one, and else a [*PrunedError].
func (l *Log) sealedAfter(ctx context.Context, pruning Pruning, after uint64) (*segment.Reader, error) {
	if pruning.Sealed == nil {
		return nil, pruning.Refusal()
	}
	sealed, err := l.Segments(ctx, pruning)
	if err == nil && after < sealed.Start.Through.Sequence {
		return nil, &PrunedError{sealed.Start}
	}
	return sealed, err
}

func (l *Log) sealedFact(ctx context.Context, seal Pruning, sequence uint64) (events.Fact, error) {
	sealed, err := l.sealedAfter(ctx, seal, max(sequence, 1)-1)
	if err != nil {
		return events.Fact{}, err
	}
	if known := sealed.Fact(sequence); known != nil {
		return *known, nil
	}
	for fact, err := range sealed.Facts(ctx, segment.Selection{After: sequence - 1, Through: sequence}) {
		return fact, err
	}
	return events.Fact{}, l.missing(sequence)
}

func (l *Log) sealedSequenceAt(ctx context.Context, pruning Pruning, at time.Time) (uint64, error) {
	sealed, err := l.sealedAfter(ctx, pruning, Follow)
	if err != nil {
		return 0, err
	}
	if start := sealed.Start; start.Through.Sequence > 0 && at.Before(start.Through.Time) {
		return 0, &PrunedError{start}
	}
	// The zero time would set no bound.
	position, err := sealed.Locate(ctx, Follow, cmp.Or(at, time.Time{}.Add(1)))
	return position.Sequence, err
}
