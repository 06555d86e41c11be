package events

import (
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

const factTypePrefix = "fleetfold.fact."

// The CloudEvents types of facts.
const (
	FactLogOpened     = factTypePrefix + "log.opened.v1"
	FactSettings      = factTypePrefix + "settings.v1"
	FactCoverage      = factTypePrefix + "coverage.v1"
	FactTick          = factTypePrefix + "tick.v1"
	FactCatalog       = factTypePrefix + "catalog.v1"
	FactUnknownKinds  = factTypePrefix + "unknown-kinds.v1"
	FactObjectAdded   = factTypePrefix + "object.added.v1"
	FactObjectChanged = factTypePrefix + "object.changed.v1"
	FactObjectDeleted = factTypePrefix + "object.deleted.v1"
	FactEnforcement   = factTypePrefix + "enforcement.v1"
	FactRequest       = factTypePrefix + "request.v1"
	FactImport        = factTypePrefix + "import.v1"
	FactPruned        = factTypePrefix + "pruned.v1"
)

// A Body is the typed content of a fact. Bodies are passed by value.
type Body interface {
	factType() string
	subject() string
}

// FactSubject returns the Subject of a fact that records body.
func FactSubject(body Body) string { return body.subject() }

// KindSubjects returns the NATS filter for the Subjects of the facts about all objects of a kind.
func KindSubjects(kind Kind) string { return subject("object", kind.Name(), kind.Group()) + ".>" }

var emptyBodies = map[string]Body{
	FactLogOpened:     LogOpened{},
	FactSettings:      Settings{},
	FactCoverage:      Coverage{},
	FactTick:          Tick{},
	FactCatalog:       Catalog{},
	FactUnknownKinds:  UnknownKinds{},
	FactObjectAdded:   ObjectChange{Change: ObjectAdded},
	FactObjectChanged: ObjectChange{Change: ObjectChanged},
	FactObjectDeleted: ObjectChange{Change: ObjectDeleted},
	FactEnforcement:   Enforcement{},
	FactRequest:       Request{},
	FactImport:        Import{},
	FactPruned:        Pruned{},
}

// FactBodies returns an empty body for each fact type of this release.
//
// Deprecated: internal to fleetfold. Package schemas describes every type of fact.
func FactBodies() map[string]Body { return maps.Clone(emptyBodies) }

// Body decodes the fact's data. It returns nil for a type that this release does not know, which
// a reader passes over.
func (f Fact) Body() (Body, error) {
	empty, known := emptyBodies[f.Type]
	if !known {
		return nil, nil
	}
	body := reflect.New(reflect.TypeOf(empty))
	if err := json.Unmarshal(f.Data, body.Interface()); err != nil {
		return nil, fmt.Errorf("fact %d is not a valid %s: %w", f.Sequence, f.Type, err)
	}
	return body.Elem().Interface().(Body), nil
}

// LogOpened is the first fact of every log.
type LogOpened struct {
	// Log is the log's identity, and the source of all its events.
	Log uuid.UUID `json:"log"`
	// Format is the version of the log's format.
	Format int `json:"format"`
}

func (LogOpened) factType() string { return FactLogOpened }
func (LogOpened) subject() string  { return "log" }

// ObjectEvent says what happened to an object.
type ObjectEvent string

// What can happen to an object. A new UID under an old name is a deletion and an addition.
const (
	ObjectAdded   ObjectEvent = "added"
	ObjectChanged ObjectEvent = "changed"
	ObjectDeleted ObjectEvent = "deleted"
)

// Heartbeat is all that a fold knows of a member cluster's heartbeats.
type Heartbeat string

// A heartbeat is alive while it is at most [HeartbeatTimeout] old.
const (
	HeartbeatAlive  Heartbeat = "alive"
	HeartbeatLapsed Heartbeat = "lapsed"
)

// HeartbeatTimeout is how long KubeFleet's scheduler trusts a heartbeat.
const HeartbeatTimeout = 5 * time.Minute

// ObjectChange records that an object on the hub was added, changed or deleted.
type ObjectChange struct {
	Change ObjectEvent `json:"change"`
	Ref
	UID string `json:"uid,omitempty"`
	// Inferred marks a difference found by listing again. It happened at some moment since the
	// kind was last confirmed, and other changes may have come and gone in that span.
	Inferred bool `json:"inferred,omitzero"`
	// Heartbeat is set on member clusters only.
	Heartbeat Heartbeat `json:"heartbeat,omitempty"`
	// Error says why the object is malformed. Such a fact has no Object.
	Error string `json:"error,omitempty"`
	// Via is left out of a change that is known to be a write of the status.
	Via *Via `json:"via,omitzero"`
	// Contents is set on a new revision of an object that wraps others, if the bridge saw an earlier one.
	Contents *Contents `json:"contents,omitzero"`
	// Object is the whole trimmed object. A deletion that nobody saw has none.
	Object jsontext.Value `json:"object,omitzero"`
}

func (o ObjectChange) factType() string { return factTypePrefix + "object." + string(o.Change) + ".v1" }

func (o ObjectChange) subject() string {
	return subject("object", o.Kind.Name(), o.Kind.Group(), o.Namespace, o.Name)
}

// CoverageState says how well a kind is being observed.
type CoverageState string

// Projections wait for a kind that is listing or forbidden. A kind that no fact has mentioned
// counts as absent.
const (
	// Listing means that the log's objects of the kind may be out of date until it is Watching.
	Listing CoverageState = "listing"
	// Watching means that the log holds all objects of the kind, and follows their changes.
	Watching CoverageState = "watching"
	// Absent means that the hub does not serve the kind.
	Absent CoverageState = "absent"
	// Forbidden means that the bridge may not read the kind, so nothing is known of it.
	Forbidden CoverageState = "forbidden"
)

// Coverage records that the named kinds changed their coverage, all at once.
type Coverage struct {
	Kinds []KindCoverage `json:"kinds"`
}

// KindCoverage is one kind's coverage.
type KindCoverage struct {
	Kind  Kind          `json:"kind"`
	State CoverageState `json:"state"`
	// Version is the API version being read, without its group.
	Version string `json:"version,omitempty"`
	// Reason says why the kind is being listed, or which permission is missing.
	Reason string `json:"reason,omitempty"`
	// Unseen marks a watched kind of which neither the imported files nor the log hold any object.
	// The hub may have some all the same, so nothing may rest on their absence.
	Unseen bool `json:"unseen,omitzero"`
}

// KindStatus is one kind's coverage at some fact.
type KindStatus struct {
	KindCoverage
	// Confirmed is, for a watched kind, the time up to which the log is known to hold all its changes.
	Confirmed time.Time `json:"confirmed,omitzero"`
}

func (Coverage) factType() string { return FactCoverage }
func (Coverage) subject() string  { return "coverage" }

// TickInterval is how often a running bridge appends a [Tick].
const TickInterval = 30 * time.Second

// Tick lets time pass in the folds.
type Tick struct {
	// Confirmed gives, for each watched kind, the time up to which the log holds all its changes.
	Confirmed map[Kind]time.Time `json:"confirmed"`
}

func (Tick) factType() string { return FactTick }
func (Tick) subject() string  { return "tick" }

// Catalog lists every kind that the hub serves, for resource selection. It replaces the one before.
type Catalog struct {
	Kinds []ServedKind `json:"kinds"`
}

// ServedKind is one entry of a [Catalog].
type ServedKind struct {
	Kind       Kind     `json:"kind"`
	Versions   []string `json:"versions"`
	Namespaced bool     `json:"namespaced,omitzero"`
}

func (Catalog) factType() string { return FactCatalog }
func (Catalog) subject() string  { return "catalog" }

// UnknownKinds lists the kinds of KubeFleet's and Open Cluster Management's API groups that the hub
// serves and the bridge does not know. It replaces the one before, and no projection reads it.
type UnknownKinds struct {
	Kinds []Kind `json:"kinds"`
}

func (UnknownKinds) factType() string { return FactUnknownKinds }
func (UnknownKinds) subject() string  { return "unknown-kinds" }

// EnforcementStep is a step in carrying out an eviction.
type EnforcementStep string

// After StepIntent, only StepDeleted or StepConflict ends the target's reservation.
const (
	// StepRequeued asks for a new verdict, on the objects as they were just read.
	StepRequeued EnforcementStep = "requeued"
	// StepIntent announces the delete of one exact version of a binding.
	StepIntent EnforcementStep = "intent"
	// StepDeleted reports that the binding of the intent is deleting or gone.
	StepDeleted EnforcementStep = "deleted"
	// StepConflict reports that the binding had changed, so that nothing was deleted.
	StepConflict EnforcementStep = "conflict"
)

// Enforcement records a step that an enforcing bridge took for an eviction.
type Enforcement struct {
	Step        EnforcementStep `json:"step"`
	Eviction    string          `json:"eviction"`
	EvictionUID string          `json:"evictionUID"`
	// Target is the binding to delete. It is set in every step but StepRequeued.
	Target BindingRef `json:"target,omitzero"`
	// Reason says why a new verdict is needed, or what the hub answered.
	Reason string `json:"reason,omitempty"`
}

func (Enforcement) factType() string  { return FactEnforcement }
func (e Enforcement) subject() string { return subject("enforcement", e.Eviction) }

// Import marks the start and the end of the facts that came from files, so that an interrupted
// import can be resumed and a finished one is not repeated.
type Import struct {
	// Digest identifies the input after trimming, and the options that it was read with.
	Digest   Hash `json:"digest"`
	Finished bool `json:"finished"`
}

func (Import) factType() string { return FactImport }
func (Import) subject() string  { return "import" }

// Pruned commits the log to a base before the facts that the base replaces are purged.
type Pruned struct {
	// Through is the last fact that the base replaces.
	Through Position `json:"through"`
	// Base is the SHA-256 of the uncompressed base.
	Base Hash `json:"base"`
	// Archive names the file that holds the purged events or, after a seal, the folder or bucket of their segments.
	Archive string `json:"archive"`
	// Format repeats that of the log's opening fact, which is purged too.
	Format int `json:"format"`
	// Streams repeats the base's, so that a reader of decisions need not load the base.
	Streams PrunedStreams `json:"streams"`
	// Tree repeats the base's too.
	Tree *Tree `json:"tree,omitzero"`
	// Sealed is set if the purged events lie in segments, and so remain a part of the log.
	Sealed *Sealed `json:"sealed,omitzero"`
}

// Sealed commits the log to its segments.
type Sealed struct {
	// Catalog is the SHA-256 of the list of all segments, which gives the digest of each.
	Catalog Hash `json:"catalog"`
	// Segments counts them.
	Segments int `json:"segments"`
	// Pruned is the fact of the prune after whose base the first segment begins, or 0 if it begins with the log.
	Pruned uint64 `json:"pruned,omitzero"`
	// Rules gives each projection's rules version in the base. Under others, the segments are folded instead.
	Rules map[Projection]int `json:"rules"`
}

func (Pruned) factType() string { return FactPruned }
func (Pruned) subject() string  { return "pruned" }
