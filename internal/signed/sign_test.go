package signed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/sumdb/note"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Must and Check are most of every line.
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/workers"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A signedHub is a store, a signer for it and the auditor's key.
type signedHub struct {
	*Server
	t      *testing.T
	signer *signed.Signer
	keys   []signed.PublicKey
}

func newSignedHub(t *testing.T) *signedHub {
	private, public, err := signed.NewKey("test")
	Check(t, err)
	return &signedHub{
		StartUnsynced(t), t, &signed.Signer{Keys: []signed.PrivateKey{Must(note.NewSigner(private))(t)}}, Must(signed.PublicKeys([]string{public}))(t),
	}
}

// elsewhere returns an empty store with the same key.
func (h *signedHub) elsewhere() *signedHub {
	return &signedHub{StartUnsynced(h.t), h.t, &signed.Signer{Keys: h.signer.Keys}, h.keys}
}

func (h *signedHub) log() *eventlog.Log { return Must(h.Hub.Log(h.t.Context()))(h.t) }

func (h *signedHub) head() uint64 { return Must(h.log().Head(h.t.Context()))(h.t).Sequence }

// grow appends facts that differ with the word.
func (h *signedHub) grow(count int, word string) {
	for range count {
		h.Append(h.t, start, events.UnknownKinds{Kinds: []events.Kind{events.Kind(word)}})
	}
}

// copyFacts appends another log's facts as they are, as whoever can write to the stream could.
func (h *signedHub) copyFacts(facts []events.Fact) {
	appender := Must(h.Hub.Appender(h.t.Context()))(h.t)
	for _, fact := range facts {
		Check(h.t, appender.Copy(fact))
	}
	Check(h.t, appender.Flush(h.t.Context()))
}

func (h *signedHub) deleteStream(name string) {
	Check(h.t, Must(jetstream.New(h.Folder.Conn()))(h.t).DeleteStream(h.t.Context(), name))
}

func (h *signedHub) sign() signed.Checkpoint {
	h.t.Helper()
	return Must(signed.Open(Must(h.signer.Sign(h.t.Context(), h.log()))(h.t).Note, h.keys))(h.t)
}

func (h *signedHub) prune(before uint64) string {
	h.t.Helper()
	path := filepath.Join(h.t.TempDir(), "pruned.jsonl")
	Must(archive.Prune(h.t.Context(), h.log(), archive.PruneOptions{
		Before: replay.AtFact(before), Archive: path,
		Decide: func(ctx context.Context, through uint64) error {
			return workers.CatchUp(ctx, h.Hub, through, workers.Options{})
		},
	}))(h.t)
	return path
}

func (h *signedHub) export() []byte {
	var out bytes.Buffer
	Must(archive.Export(h.t.Context(), h.log(), &out, nil))(h.t)
	return out.Bytes()
}

// wantAudit checks an archive, which must verify by itself. An empty problem stands for a proof.
func wantAudit(t *testing.T, content []byte, checkpoint signed.Checkpoint, problem string) {
	t.Helper()
	audit := signed.NewAudit(checkpoint)
	if report := Must(archive.VerifyFile(t.Context(), bytes.NewReader(content), archive.VerifyOptions{Base: audit.Base, Fact: audit.Fact}))(t); report.Fault != nil {
		t.Fatal(report.Fault)
	}
	if err := audit.Check(checkpoint); (err == nil) != (problem == "") || !strings.Contains(fmt.Sprint(err), problem) {
		t.Errorf("the checkpoint of fact %d: got %v, want %q", checkpoint.Fact(), err, problem)
	}
}

func TestALogExtendsItsCheckpointsThroughPrunes(t *testing.T) {
	h := newSignedHub(t)
	var kept []signed.Checkpoint
	for range 6 {
		h.grow(3, "a")
		kept = append(kept, h.sign())
	}
	for _, checkpoint := range kept {
		wantAudit(t, h.export(), checkpoint, "")
	}
	first := Must(os.ReadFile(h.prune(kept[1].Fact() + 1)))(t)
	h.grow(2, "a")
	kept = append(kept, h.sign())
	h.prune(kept[3].Fact())
	for i, checkpoint := range kept {
		wantAudit(t, h.export(), checkpoint, map[bool]string{true: "check it against their archive"}[i < 3])
		wantAudit(t, first, checkpoint, map[bool]string{true: "cut short"}[i > 1])
	}
	// The signer's own tree is pruned away too, so it goes on from the base's.
	h.grow(2, "a")
	h.prune(h.head())
	if last := h.sign(); last.Origin != kept[0].Origin {
		t.Errorf("the origin became %s", last.Origin)
	} else {
		wantAudit(t, h.export(), last, "")
	}
}

func TestARecomputedChainFailsTheAudit(t *testing.T) {
	h := newSignedHub(t)
	h.grow(9, "a")
	kept, facts := h.sign(), h.Facts(t)
	for _, shared := range []int{1, 5, len(facts) - 1} {
		forged := h.elsewhere()
		forged.copyFacts(facts[:shared])
		wantAudit(t, forged.export(), kept, "cut short")
		forged.grow(12, "b")
		wantAudit(t, forged.export(), kept, "rewritten")
		forged.prune(uint64(len(facts)))
		wantAudit(t, forged.export(), kept, "rewritten")
	}
	other := h.elsewhere()
	other.grow(12, "a")
	wantAudit(t, other.export(), kept, "and this is log")
}

func TestTwoHistoriesNeverGetOneOrigin(t *testing.T) {
	h := newSignedHub(t)
	h.grow(9, "a")
	kept, facts := h.sign(), h.Facts(t)
	refuses := func(signer *signed.Signer, why string) {
		t.Helper()
		if _, err := signer.Sign(t.Context(), h.log()); !errors.Is(err, signed.ErrNotExtended) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	restored := h.elsewhere()
	Must(archive.Restore(t.Context(), restored.Hub, bytes.NewReader(h.export()), nil))(t)
	restored.grow(1, "b")
	if origin := restored.sign().Origin; origin.Fork == "" || origin != restored.sign().Origin {
		t.Errorf("a restored copy signs as %s", origin)
	}
	wantAudit(t, restored.export(), kept, "")

	h.deleteStream("fleetfold_default_facts")
	h.copyFacts(facts[:5])
	restarted := &signed.Signer{Keys: h.signer.Keys}
	refuses(restarted, "it ends at fact 5, and 10 were signed")
	h.grow(9, "b")
	refuses(restarted, "fact 10 is not the one")
	h.deleteStream("KV_fleetfold_signed")
	refuses(h.signer, "fact 10 is not the one")

	fork := Must(restarted.Fork(t.Context(), h.log()))(t).Origin()
	h.grow(1, "b")
	if next := h.sign(); fork.Fork == "" || next.Origin != fork {
		t.Errorf("after the fork %s, a running signer signs as %s", fork, next.Origin)
	} else {
		wantAudit(t, h.export(), next, "")
	}
}

func TestSignersShareAHub(t *testing.T) {
	h := newSignedHub(t)
	h.grow(1, "a")
	log, notes := h.log(), make(chan string, 30)
	var signers sync.WaitGroup
	for range 3 {
		signers.Go(func() {
			signer := &signed.Signer{Keys: h.signer.Keys}
			for range 10 {
				published, err := signer.Sign(t.Context(), log)
				if err != nil {
					t.Error(err)
					return
				}
				notes <- published.Note
			}
		})
	}
	h.grow(20, "a")
	signers.Wait()
	close(notes)
	content := h.export()
	for text := range notes {
		wantAudit(t, content, Must(signed.Open(text, h.keys))(t), "")
	}
}

func TestWhatTheReleasePrunedIsSignedFromItsBaseOn(t *testing.T) {
	h := newSignedHub(t)
	released := Must(os.ReadFile("../../replay/archive/testdata/format1/pruned.jsonl.zst"))(t)
	base := Must(archive.Restore(t.Context(), h.Hub, bytes.NewReader(released), nil))(t).Pruned.Through.Sequence
	kept := h.sign()
	if kept.After != base || kept.Fact() != h.head() {
		t.Errorf("the base ends at fact %d, and the checkpoint is\n%+v", base, kept)
	}
	wantAudit(t, released, kept, "")
	h.prune(base + 3)
	wantAudit(t, h.export(), kept, "")
	kept.After, kept.Size = 0, kept.Fact()
	wantAudit(t, released, kept, "kept no tree")
}
