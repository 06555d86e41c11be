package resources

import (
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// The values of a Namespace selector's selectionScope that leave the contents out.
const (
	scopeNamespaceOnly    = "NamespaceOnly"
	scopeWorkingNamespace = "NamespaceWithResourceSelectors"
)

// A plan is a placement's selectors, resolved against the hub's kinds and Namespaces. Under one
// plan, whether an object is selected depends on that object alone.
type plan struct {
	// sources are the selectors before the first that fails, and fault is that one's.
	sources []source
	fault   *fault

	// kinds, and the Namespaces that lookups match, are what the plan was made from.
	kinds   []gvk
	lookups []query
	// unseen is a kind that a selector asks for, and that files which are not the whole hub did not hold.
	unseen events.Kind
}

// A fault is why a selection fails.
type fault struct {
	code    events.SelectionError
	message string
}

// newFault blames a selector. Messages count selectors from 1.
func newFault(code events.SelectionError, selector int, format string, args ...any) *fault {
	return &fault{code, fold.Excerpt(fmt.Sprintf("Selector %d %s.", selector+1, fmt.Sprintf(format, args...)))}
}

// A query picks objects of one kind from a bucket.
type query struct {
	bucket bucket
	labels fold.Selector
}

func (q query) matches(ref events.Ref, labels kube.Labels) bool {
	return q.bucket.Kind == ref.Kind && q.bucket.Namespace == ref.Namespace &&
		(q.bucket.Name == "" || q.bucket.Name == ref.Name) && q.labels.Unmet(labels) == nil
}

// A source is what one selector gathers: what its query matches, and the contents of some Namespaces.
type source struct {
	selector int
	query
	contents fold.Set[string]
}

func (s *source) gathers(r *resource) bool {
	return s.contents.Has(r.ref.Namespace) || !r.deleting && s.matches(r.ref, r.labels)
}

func (s *source) buckets() []bucket {
	buckets := []bucket{s.bucket}
	for namespace := range s.contents {
		buckets = append(buckets, bucket{Namespace: namespace})
	}
	return buckets
}

// buckets returns those that hold every object whose change can matter to the plan or to what it gathers.
func (p *plan) buckets() []bucket {
	var buckets []bucket
	for i := range p.sources {
		buckets = append(buckets, p.sources[i].buckets()...)
	}
	for _, q := range p.lookups {
		buckets = append(buckets, q.bucket)
	}
	return buckets
}

// dependsOn reports whether a Namespace's change outdates the plan. Either view may be nil.
func (p *plan) dependsOn(name string, before, after *kube.Common) bool {
	return slices.ContainsFunc(p.lookups, func(q query) bool {
		was, is := q.matchesNamespace(name, before), q.matchesNamespace(name, after)
		return was != is || was && before.Deleting() != after.Deleting()
	})
}

func (q query) matchesNamespace(name string, namespace *kube.Common) bool {
	return namespace != nil && q.matches(events.Ref{Kind: kindNamespace, Name: name}, namespace.Metadata.Labels)
}

// A planner makes the plan of one placement.
type planner struct {
	plan
	*inventory
	// namespaced is set for a ResourcePlacement.
	namespaced bool
	// working is the namespace in which namespaced kinds are selected, if there is one.
	working string
}

func newPlan(from *inventory, namespace string, selectors []kube.ResourceSelector) plan {
	p := planner{inventory: from, namespaced: namespace != "", working: namespace}
	p.fault = p.findWorkingNamespace(selectors)
	for i := 0; i < len(selectors) && p.fault == nil; i++ {
		p.fault = p.add(i, selectors[i])
	}
	return p.plan
}

func kindOf(selector kube.ResourceSelector) gvk {
	return gvk{selector.Group, selector.Version, selector.Kind}
}

// scope returns a selector's selectionScope where that has an effect.
func (p *planner) scope(selector kube.ResourceSelector) string {
	if p.namespaced || kindOf(selector) != gvkNamespace || p.world.Settings.Rules == events.Fleet014 {
		return ""
	}
	return selector.SelectionScope
}

func (p *planner) findWorkingNamespace(selectors []kube.ResourceSelector) *fault {
	i := slices.IndexFunc(selectors, func(s kube.ResourceSelector) bool { return p.scope(s) == scopeWorkingNamespace })
	if i < 0 {
		return nil
	}
	name := selectors[i].Name
	if name == "" {
		return newFault(events.NamespaceNotSelected, i, "has the scope %s, which needs a name", scopeWorkingNamespace)
	}
	p.lookups = append(p.lookups, query{bucket: bucket{Kind: kindNamespace, Name: name}})
	var problem string
	switch namespace := p.namespaces[name]; {
	case p.world.Settings.ReservesNamespace(name):
		problem = "is reserved"
	case namespace == nil:
		problem = "does not exist"
		p.restsOn(kindNamespace)
	case namespace.Deleting():
		problem = "is being deleted"
	default:
		p.working = name
		return nil
	}
	return newFault(events.NamespaceNotSelected, i, "names the working namespace %s, which %s", name, problem)
}

func (p *planner) add(i int, selector kube.ResourceSelector) *fault {
	kind := kindOf(selector)
	if p.world.Settings.SkipsKind(kind.group, kind.version, kind.kind) {
		return nil
	}
	p.kinds = append(p.kinds, kind)
	s := source{selector: i, query: query{bucket: bucket{Kind: events.KindOf(kind.group, kind.kind), Name: selector.Name}}}
	switch served, namespaced := p.serves(kind); {
	case !served:
		p.restsOn(kube.KindCRD)
		return newFault(events.UnknownKind, i, "asks for %s, which the hub does not serve", kind)
	case namespaced && p.working == "":
		return newFault(events.NotClusterScoped, i, "asks for %s, which is namespaced, while the placement is cluster-scoped", kind)
	case !namespaced && p.namespaced:
		return newFault(events.NotNamespaced, i, "asks for %s, which is cluster-scoped, while the placement is namespaced", kind)
	case namespaced:
		s.bucket.Namespace = p.working
	}
	if selector.Name == "" {
		var err error
		if s.labels, err = fold.CompileSelector(selector.LabelSelector); err != nil {
			return newFault(events.InvalidLabelSelector, i, "is not valid: %v", err)
		}
	}
	if scope := p.scope(selector); kind == gvkNamespace && scope != scopeNamespaceOnly && scope != scopeWorkingNamespace {
		if fault := p.addContents(&s); fault != nil {
			return fault
		}
	}
	p.restsOn(s.bucket.Kind)
	p.sources = append(p.sources, s)
	return nil
}

// restsOn notes that the answer would be another if the hub had objects of a kind that the log lacks.
func (p *planner) restsOn(kind events.Kind) {
	if p.unseen == "" && !p.world.HasAll(kind) && p.world.Partial() {
		p.unseen = kind
	}
}

// addContents extends a source of Namespaces to all that is in them.
func (p *planner) addContents(s *source) *fault {
	p.lookups = append(p.lookups, s.query)
	for _, name := range p.candidates(s.query) {
		if p.world.Settings.ReservesNamespace(name) {
			return newFault(events.ReservedNamespace, s.selector, "takes the namespace %s with its contents, but that namespace is reserved", name)
		}
		if namespace := p.namespaces[name]; namespace != nil && !namespace.Deleting() {
			s.contents.Add(name)
		}
	}
	return nil
}

// candidates returns the sorted names that a query for Namespaces asks for. One that it names need not exist.
func (p *planner) candidates(q query) []string {
	if q.bucket.Name != "" {
		return []string{q.bucket.Name}
	}
	var names []string
	for name, namespace := range p.namespaces {
		if q.matchesNamespace(name, namespace) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
