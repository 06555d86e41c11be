package k8sbridge

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

const (
	// maxDepth is far beyond any real object, and far below what a JSON reader refuses.
	maxDepth = 200
	// maxCompressed lets every fact fit a server with the default payload limit of 1 MiB, so that
	// what is recorded does not depend on the server, and any archive restores into any store.
	maxCompressed = 920 << 10
)

// An observation is one version of an object, ready to be recorded. It holds no payload.
type observation struct {
	events.Ref
	uid, resourceVersion string
	// Either trimmed or problem is set.
	trimmed jsontext.Value
	problem string
	digests
	// heartbeat is a member cluster's last, or zero.
	heartbeat time.Time
}

// observe trims an object of a known kind, which it may take apart. An object that the rules cannot
// read is not an error: it becomes an observation of its identity and the problem.
func observe(kind events.Kind, o object, keepSecretValues bool) *observation {
	metadata := mapAt(o, "metadata")
	seen := &observation{
		Ref:             events.Ref{Kind: kind, Namespace: textAt(metadata, "namespace"), Name: textAt(metadata, "name")},
		uid:             textAt(metadata, "uid"),
		resourceVersion: textAt(metadata, "resourceVersion"),
	}
	if known := findHubKind(kind); known != nil && !known.namespaced {
		seen.Namespace = ""
		delete(metadata, "namespace")
	} else if known != nil && seen.Namespace == "" {
		// This is where kubectl puts a manifest that names none.
		seen.Namespace = "default"
	}
	if err := seen.keep(trim(kind, o, keepSecretValues)); err != nil {
		seen.trimmed, seen.problem = nil, err.Error()
	}
	seen.digests = digest(seen.trimmed, seen.problem)
	return seen
}

func (s *observation) keep(trimmed object) (err error) {
	if deeperThan(trimmed, maxDepth) {
		return fmt.Errorf("the object is nested more than %d levels deep", maxDepth)
	}
	if s.trimmed, err = events.Marshal(trimmed); err != nil {
		return errors.New("the object cannot be written as JSON")
	}
	if len(s.trimmed) > maxCompressed && compressedSize(s.trimmed) > maxCompressed {
		return fmt.Errorf("the trimmed object is over %d KiB even when compressed", maxCompressed>>10)
	}
	if _, err := kube.Decode(s.Kind, s.trimmed); err != nil {
		return err
	}
	if isMemberCluster(s.Kind) {
		s.heartbeat, err = lastHeartbeat(trimmed)
	}
	return err
}

func lastHeartbeat(cluster object) (time.Time, error) {
	for _, agent := range mapsIn(mapAt(cluster, "status")["agentStatus"]) {
		if textAt(agent, "type") != kube.MemberAgentType {
			continue
		}
		if agent["lastReceivedHeartbeat"] == nil {
			break
		}
		heartbeat, err := time.Parse(time.RFC3339, textAt(agent, "lastReceivedHeartbeat"))
		if err != nil {
			return time.Time{}, errors.New("the member agent's lastReceivedHeartbeat must be an RFC 3339 time")
		}
		return heartbeat, nil
	}
	return time.Time{}, nil
}

// heartbeatAt judges a member cluster's heartbeat. It returns nothing for any other object.
func (s *observation) heartbeatAt(now time.Time) events.Heartbeat {
	switch {
	case !isMemberCluster(s.Kind) || s.problem != "":
		return ""
	case s.heartbeat.IsZero() || now.Sub(s.heartbeat) > events.HeartbeatTimeout:
		return events.HeartbeatLapsed
	}
	return events.HeartbeatAlive
}

func deeperThan(value any, levels int) bool {
	if levels < 0 {
		return true
	}
	switch value := value.(type) {
	case object:
		for _, inner := range value {
			if deeperThan(inner, levels-1) {
				return true
			}
		}
	case []any:
		for _, inner := range value {
			if deeperThan(inner, levels-1) {
				return true
			}
		}
	}
	return false
}

func compressedSize(data []byte) int {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write(data) // Writing to memory cannot fail.
	_ = w.Close()
	return compressed.Len()
}
