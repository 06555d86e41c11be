// Package trim reduces an object to what the log may hold of it, whatever its source, so that no payload goes further.
package trim

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// maxCompressed lets every fact fit a server with the default payload limit of 1 MiB, so that
// what is recorded does not depend on the server, and any archive restores into any store.
const maxCompressed = 920 << 10

// An Observation is one version of an object, ready to be recorded. It holds no payload.
type Observation struct {
	events.Ref
	UID, ResourceVersion string
	// Either Trimmed or Problem is set.
	Trimmed jsontext.Value
	Problem string
	Digests
	// Heartbeat is the last, or zero.
	Heartbeat time.Time
	// Via is nil for an object without managed fields. StatusSince means that its status was written later.
	Via         *events.Via
	StatusSince bool
	// Wrapped is nil unless the object wraps others.
	Wrapped *Wrapped
}

// Observe trims an object of a known kind, which it may change. An object that the rules cannot
// read is not an error: it becomes an observation of its identity and the problem.
func Observe(kind events.Kind, o untyped.Object, keepSecretValues bool) *Observation {
	metadata := untyped.Map(o, "metadata")
	seen := &Observation{
		Ref:             events.Ref{Kind: kind, Namespace: untyped.Text(metadata, "namespace"), Name: untyped.Text(metadata, "name")},
		UID:             untyped.Text(metadata, "uid"),
		ResourceVersion: untyped.Text(metadata, "resourceVersion"),
	}
	if known := products.Find(kind); known != nil && !known.Namespaced {
		seen.Namespace = ""
		delete(metadata, "namespace")
	} else if known != nil && seen.Namespace == "" {
		// This is where kubectl puts a manifest that names none.
		seen.Namespace = "default"
	}
	if err := seen.trim(o, keepSecretValues); err != nil {
		seen.Problem, seen.Digests = err.Error(), digestProblem(err.Error())
	} else if known := products.Find(kind); known != nil {
		seen.Via, seen.StatusSince = lastWriters(metadata, known.Edits.Status)
		seen.Wrapped = wrappedIn(&known.Edits, seen.Ref, o)
	}
	return seen
}

// trim changes nothing if it fails.
func (s *Observation) trim(o untyped.Object, keepSecretValues bool) error {
	kept, err := keep.Apply(keptOf(s.Kind, keepSecretValues), o)
	if err != nil {
		return err
	}
	if len(kept.JSON) > maxCompressed && compressedSize(kept.JSON) > maxCompressed {
		return fmt.Errorf("the trimmed object is over %d KiB even when compressed", maxCompressed>>10)
	}
	if err := products.Rules.Check(s.Kind, kept.JSON); err != nil {
		return err
	}
	heartbeat, err := lastHeartbeat(s.Kind, o)
	if err != nil {
		return err
	}
	s.Trimmed, s.Digests, s.Heartbeat = kept.JSON, digestKept(s.Kind, o, kept), heartbeat
	return nil
}

// HasHeartbeat reports whether time alone can change what the log says of a kind's objects.
func HasHeartbeat(kind events.Kind) bool {
	known := products.Find(kind)
	return known != nil && known.Heartbeat != nil
}

func lastHeartbeat(kind events.Kind, o untyped.Object) (time.Time, error) {
	if !HasHeartbeat(kind) {
		return time.Time{}, nil
	}
	return products.Find(kind).Heartbeat(o)
}

func compressedSize(data []byte) int {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write(data) // Writing to memory cannot fail.
	_ = w.Close()
	return compressed.Len()
}

// HeartbeatAt judges a heartbeat. It returns nothing for a kind that has none.
func (s *Observation) HeartbeatAt(now time.Time) events.Heartbeat {
	switch {
	case !HasHeartbeat(s.Kind) || s.Problem != "":
		return ""
	case s.Heartbeat.IsZero() || now.Sub(s.Heartbeat) > events.HeartbeatTimeout:
		return events.HeartbeatLapsed
	}
	return events.HeartbeatAlive
}

// Change returns the fact that an event makes of the observation.
func (s *Observation) Change(event events.ObjectEvent) events.ObjectChange {
	return events.ObjectChange{Change: event, Ref: s.Ref, UID: s.UID, Error: s.Problem, Object: s.Trimmed}
}

// Revision returns a resourceVersion as a number, or 0. Those of one kind can be compared.
func Revision(resourceVersion string) uint64 {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return revision
}

// Digests stand in for a trimmed object when the recorder asks whether it has changed. They are no
// part of the log.
type Digests struct {
	// Content covers all but the noise and the resource usage.
	Content keep.Digest
	// Usage covers a cluster's resource usage, which is sampled.
	Usage keep.Digest
	// Revision is the resourceVersion that Content leaves out, or 0 if none is kept or it is not a number.
	Revision uint64
	// Stamp is the heartbeat that Content leaves out, in Unix seconds by the member's clock, or 0.
	Stamp int64
}

func digestKept(kind events.Kind, o untyped.Object, kept keep.Kept) Digests {
	sums := Digests{Content: kept.Content, Usage: kept.Sampled}
	if products.Find(kind) != nil {
		sums.Revision = Revision(untyped.Text(untyped.Map(o, "metadata"), "resourceVersion"))
	}
	if heartbeat, _ := lastHeartbeat(kind, o); !heartbeat.IsZero() {
		sums.Stamp = heartbeat.Unix()
	}
	return sums
}

func digestProblem(problem string) Digests {
	sum := sha256.Sum256([]byte(problem))
	return Digests{Content: keep.Digest(sum[:])}
}

// DigestRecorded trims a fact's object again. An earlier release may have kept more of it, and that
// must not look like a change on the hub.
func DigestRecorded(change events.ObjectChange) (Digests, error) {
	if len(change.Object) == 0 {
		return digestProblem(change.Error), nil
	}
	value, err := untyped.Decode(change.Object)
	if err != nil {
		return Digests{}, err
	}
	o, _ := value.(untyped.Object)
	kept, err := keep.Apply(keptOf(change.Kind, false), o)
	return digestKept(change.Kind, o, kept), err
}
