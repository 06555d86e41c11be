package segment_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Must and Check are most of every line.
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
)

var replaceFixture = flag.Bool("replace-fixture", false, "write testdata/format1 again, which is right only before the format's first release")

func init() { segment.BlockSize = 600 }

const projection = events.ProjectionCompliance

var all = segment.Selection{Through: query.End}

// A sample is a small log with awkward times, texts and numbers, in two segments.
type sample struct {
	facts     []events.Fact
	decisions []segment.Decision
}

func newSample() (s sample) {
	position := events.Position{Log: uuid.MustParse("00000000-0000-4000-8000-000000000001")}
	at := time.Date(1969, time.December, 31, 23, 59, 50, 999_999_999, time.UTC)
	for i := range 60 {
		at = at.Add(time.Duration(i%3) * 1234567891)
		subject := []string{fmt.Sprintf("object.Policy.g._.p%d", i%7), fmt.Sprintf("object.Binding.g.ns.b%d", i), "coverage"}[i%3]
		fact := position.Link(at, fmt.Sprint("fleetfold.fact.t", i/20), subject, fmt.Appendf(nil, `{"n":%d,"text":"<\u2028 é"}`, i))
		s.facts, position = append(s.facts, fact), fact.Position
		for index := range i % 3 {
			origin := events.Origin{
				Log: fact.Log, Projection: projection, Epoch: "1.0", RulesVersion: 1 + i/50, Fact: fact.Sequence, Time: at,
				Index: index, Last: index == i%3-1, Correction: i == 50,
			}
			subject := fmt.Sprintf("compliance.%s.ns.p%d.c%d", []string{"policy-cluster", "freshness"}[index], i%7, i%4)
			decision := events.Decision{Origin: origin, Type: "fleetfold.decision.t", Subject: subject, Data: fact.Data}
			s.decisions = append(s.decisions, segment.Decision{Decision: decision, Sequence: uint64(len(s.decisions) + 1)})
		}
	}
	return s
}

func (s sample) write(t *testing.T, folder segment.Folder) *segment.Catalog {
	catalog := new(segment.Catalog)
	for _, facts := range [][]events.Fact{s.facts[:25], s.facts[25:]} {
		decisions := slices.DeleteFunc(slices.Clone(s.decisions), func(d segment.Decision) bool {
			return d.Fact < facts[0].Sequence || d.Fact > facts[len(facts)-1].Sequence
		})
		catalog = Must(catalog.Append(t.Context(), folder, segment.Content{
			After: catalog.Through(), Facts: query.Slice(facts),
			Decisions: map[events.Projection]iter.Seq2[segment.Decision, error]{projection: query.Slice(decisions)},
		}))(t)
	}
	return catalog
}

// expect holds every sort of read against the same selection from the lists.
func (s sample) expect(t *testing.T, r *segment.Reader) {
	t.Helper()
	filters := []segment.Filter{{}, {Types: []string{"fleetfold.fact.t1"}}, {Subjects: []string{"object.*.g.ns.>", "*.freshness.*.p3.*"}}}
	for _, fact := range s.facts[:9] {
		filters = append(filters, segment.Filter{Subjects: []string{fact.Subject}})
	}
	for _, filter := range append(filters, segment.Filter{Subjects: []string{"compliance.policy-cluster.*.*.c2"}}) {
		for _, wanted := range []segment.Selection{{Through: query.End}, {After: 24, Through: 26}, {After: 3, Through: 50, Reverse: true}} {
			wanted.Filter = filter
			unwanted := func(fact uint64, eventType, subject string) bool {
				return fact <= wanted.After || fact > wanted.Through || !filter.Matches(eventType, subject)
			}
			facts := slices.DeleteFunc(slices.Clone(s.facts), func(f events.Fact) bool { return unwanted(f.Sequence, f.Type, f.Subject) })
			decisions := slices.DeleteFunc(slices.Clone(s.decisions), func(d segment.Decision) bool { return unwanted(d.Fact, d.Type, d.Subject) })
			if wanted.Reverse {
				slices.Reverse(facts)
				slices.Reverse(decisions)
			}
			expectEqual(t, fmt.Sprintf("the facts of %+v", wanted), Collect(t, r.Facts(t.Context(), wanted)), facts)
			expectEqual(t, fmt.Sprintf("the decisions of %+v", wanted), Collect(t, r.Decisions(t.Context(), projection, wanted)), decisions)
		}
	}
	for _, span := range [][2]uint64{{1, 60}, {24, 26}, {3, 50}} {
		after := s.facts[span[0]-1].Position
		expectEqual(t, "the converted facts", Collect(t, segment.Convert(t.Context(), r, after, span[1], detach)), s.facts[span[0]:span[1]])
	}
	expectEqual(t, "the stream", Collect(t, r.Stream(t.Context(), projection, 20)), s.decisions[20:])
	for i, fact := range s.facts {
		last := i
		for last+1 < len(s.facts) && s.facts[last+1].Time.Equal(fact.Time) {
			last++
		}
		found := []events.Position{Must(r.Locate(t.Context(), fact.Sequence, time.Time{}))(t), Must(r.Locate(t.Context(), query.End, fact.Time))(t)}
		expectEqual(t, "the positions", found, []events.Position{fact.Position, s.facts[last].Position})
	}
}

func detach(fact events.Fact) (events.Fact, error) {
	fact.Data = bytes.Clone(fact.Data)
	return fact, nil
}

func expectEqual[T any](t *testing.T, what string, got, want []T) {
	t.Helper()
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	s, folder := newSample(), segment.Folder(t.TempDir())
	written := s.write(t, folder)
	catalog := Must(segment.ParseCatalog(Must(written.Lines())(t)))(t)
	s.expect(t, segment.NewReader(catalog, folder))
	expectEqual(t, "the catalog's facts", catalog.Facts, slices.DeleteFunc(slices.Clone(s.facts), func(f events.Fact) bool { return f.Subject != "coverage" }))
	expectEqual(t, "its decisions", catalog.Decisions, slices.DeleteFunc(slices.Clone(s.decisions), func(d segment.Decision) bool { return d.Index != 1 }))
	expectEqual(t, "its versions", catalog.Versions[projection], []segment.Version{{Number: 1, From: 2}, {Number: 2, From: 51}})

	again := s.write(t, folder)
	if files := Must(filepath.Glob(string(folder) + "/*/*"))(t); len(files) != 2 || !reflect.DeepEqual(again.Segments, written.Segments) {
		t.Errorf("writing the same again has left %q", files)
	}
}

// The fixture also pins the Bloom filter's hashes, without which a search would pass over blocks in silence.
func TestSegmentsOfFormat1StayReadable(t *testing.T) {
	folder := segment.Folder(Must(filepath.Abs("testdata/format1"))(t))
	if *replaceFixture {
		Check(t, os.RemoveAll(string(folder)))
		lines := Must(newSample().write(t, folder).Lines())(t)
		Check(t, os.WriteFile("testdata/format1/catalog.jsonl", bytes.Join(lines, []byte("\n")), 0o600))
	}
	lines := bytes.Split(Must(os.ReadFile("testdata/format1/catalog.jsonl"))(t), []byte("\n"))
	catalog := Must(segment.ParseCatalog(lines))(t)
	newSample().expect(t, segment.NewReader(catalog, folder))
	newSample().expect(t, Must(segment.Recover(t.Context(), folder, catalog.Segments[1].Name))(t))
}

func TestEveryChangedOrMissingByteIsNamed(t *testing.T) {
	folder := segment.Folder(t.TempDir())
	catalog := newSample().write(t, folder)
	entry := &catalog.Segments[1]
	path := filepath.Join(string(folder), entry.Name)
	sound := Must(os.ReadFile(path))(t)
	expectNamed := func(what string, content []byte) {
		t.Helper()
		Check(t, os.WriteFile(path, content, 0o600))
		r := segment.NewReader(catalog, folder)
		_, factsErr := query.Collect(r.Facts(t.Context(), all))
		_, decisionsErr := query.Collect(r.Decisions(t.Context(), projection, all))
		err := errors.Join(r.CheckHeader(t.Context(), entry), factsErr, decisionsErr)
		if unread, _ := errors.AsType[*segment.Error](err); unread == nil || !unread.Lost() || !strings.Contains(err.Error(), entry.Name+", with facts 26 to 60, is damaged") {
			t.Fatalf("%s gave %v", what, err)
		}
	}
	for i := 0; i < len(sound); i += 3 {
		expectNamed(fmt.Sprint("a flipped bit in byte ", i), slices.Concat(sound[:i], []byte{sound[i] ^ 1<<(i%8)}, sound[i+1:]))
	}
	for _, size := range []int{0, 10, len(sound) / 2, len(sound) - 1} {
		expectNamed(fmt.Sprint("a cut at ", size), sound[:size])
	}
}

func TestASearchReadsOnlyTheBlocksThatMayMatch(t *testing.T) {
	folder := segment.Folder(t.TempDir())
	s := newSample()
	catalog := s.write(t, folder)
	// The first block follows the header, and has the first facts.
	file := Must(os.OpenFile(filepath.Join(string(folder), catalog.Segments[0].Name), os.O_WRONLY, 0))(t)
	Must(file.WriteAt([]byte("spoilt"), 80))(t)
	Check(t, file.Close())
	r := segment.NewReader(catalog, folder)
	search := func(fact events.Fact) ([]events.Fact, error) {
		return query.Collect(r.Facts(t.Context(), segment.Selection{Filter: segment.Filter{Subjects: []string{fact.Subject}}, Through: query.End}))
	}
	expectEqual(t, "a later object's facts", Must(search(s.facts[22]))(t), s.facts[22:23])
	if _, err := search(s.facts[1]); !errors.Is(err, segment.ErrDamaged) {
		t.Errorf("a search in the spoilt block gave %v", err)
	}
}

func TestAConversionYieldsAllBeforeItsFirstFault(t *testing.T) {
	s, folder := newSample(), segment.Folder(t.TempDir())
	r := segment.NewReader(s.write(t, folder), folder)
	refused := errors.New("refused")
	var (
		converted []events.Fact
		last      error
	)
	for fact, err := range segment.Convert(t.Context(), r, s.facts[0].Position, query.End, func(fact events.Fact) (events.Fact, error) {
		if fact.Sequence >= 40 {
			return fact, fmt.Errorf("fact %d: %w", fact.Sequence, refused)
		}
		return detach(fact)
	}) {
		last = err
		if err == nil {
			converted = append(converted, fact)
		}
	}
	expectEqual(t, "the facts", converted, s.facts[1:39])
	if !errors.Is(last, refused) || !strings.HasPrefix(last.Error(), "fact 40:") {
		t.Errorf("it ends with %v", last)
	}

	forked := s.facts[9].Position
	forked.Hash = s.facts[8].Hash
	if facts, err := query.Collect(segment.Convert(t.Context(), r, forked, query.End, detach)); err == nil {
		t.Errorf("%d facts follow a position of another chain", len(facts))
	}
}

func TestAFolderStaysWithinItself(t *testing.T) {
	if err := segment.Folder(t.TempDir()).ReadAt(t.Context(), "../other", make([]byte, 1), 0); err == nil || errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
