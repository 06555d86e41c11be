package notify

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/age"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A Rule selects keys that match all its fields. With states it fires and resolves. Without, it tells of every change of state.
type Rule struct {
	Name          string   `yaml:"name"`
	Hubs          list     `yaml:"hubs"`
	Kind          string   `yaml:"kind"`
	Names         list     `yaml:"names"`
	Labels        selector `yaml:"labels"`
	PerCluster    bool     `yaml:"perCluster"`
	Clusters      list     `yaml:"clusters"`
	ClusterLabels selector `yaml:"clusterLabels"`
	States        list     `yaml:"states"`
	For           string   `yaml:"for"`
	Severity      string   `yaml:"severity"`

	entity                    events.Entity
	selector, clusterSelector labels.Selector
	duration                  time.Duration
}

// A list may be written as its only item.
type list []string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (l *list) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = list{node.Value}
		return nil
	}
	if node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		return fmt.Errorf("line %d: an empty list would match nothing: fill it, or leave the field out", node.Line)
	}
	return node.Decode((*[]string)(l))
}

// A selector may be written as a mapping of labels too.
type selector string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *selector) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return node.Decode((*string)(s))
	}
	var set labels.Set
	err := node.Decode(&set)
	*s = selector(set.String())
	return err
}

// admits holds for an empty list of patterns too.
func (l list) admits(names ...string) bool {
	return len(l) == 0 || slices.ContainsFunc(l, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			matched, _ := path.Match(pattern, name) // The patterns have been checked.
			return matched
		})
	})
}

var (
	ruleName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}$`)
	// These refuse what no name can match.
	namePattern = regexp.MustCompile(`^([a-z0-9*?-]*/)?[a-z0-9*?.-]+$`)
	barePattern = regexp.MustCompile(`^[a-z0-9*?.-]+$`)
)

func (r *Rule) check() (err error) {
	if !ruleName.MatchString(r.Name) || r.Severity != "" && !ruleName.MatchString(r.Severity) {
		return errors.New("name, and severity if given, are up to 63 letters, digits, hyphens and underscores, and begin with a letter")
	}
	for _, text := range slices.Concat(r.Hubs, r.Names, r.Clusters) {
		if !barePattern.MatchString(text) && (!namePattern.MatchString(text) || !slices.Contains(r.Names, text)) {
			return fmt.Errorf("%q is not one name in lower case, in which * and ? may stand for any text and any letter", text)
		}
	}
	if r.selector, err = labels.Parse(string(r.Labels)); err != nil {
		return fmt.Errorf("labels: %w", err)
	}
	if r.clusterSelector, err = labels.Parse(string(r.ClusterLabels)); err != nil {
		return fmt.Errorf("clusterLabels: %w", err)
	}
	if err := r.checkKind(); err != nil {
		return err
	}
	return r.checkDuration()
}

func (r *Rule) checkKind() error {
	var plurals []string
	for _, k := range kinds {
		plurals = append(plurals, k.plural)
		if !strings.EqualFold(r.Kind, k.plural) && !strings.EqualFold(r.Kind, string(k.entity)) {
			continue
		}
		r.entity = k.entity
		perCluster := query.FamilyOf(k.entity).Part
		switch byCluster := len(r.Clusters) > 0 || r.ClusterLabels != ""; {
		case perCluster == "" && (r.PerCluster || byCluster):
			return fmt.Errorf("%s have no state for each cluster, so perCluster, clusters and clusterLabels do not apply", k.plural)
		case r.PerCluster:
			r.entity = perCluster
		case byCluster:
			return errors.New("clusters and clusterLabels need perCluster: true")
		}
		for i, state := range r.States {
			known := slices.IndexFunc(k.states, func(known string) bool { return strings.EqualFold(known, state) })
			if known < 0 {
				return fmt.Errorf("%q is no state of %s: use %s", state, k.plural, strings.Join(k.states, ", "))
			}
			r.States[i] = k.states[known]
		}
		return nil
	}
	return fmt.Errorf("kind is one of %s, not %q", strings.Join(plurals, ", "), r.Kind)
}

func (r *Rule) checkDuration() error {
	if r.For == "" || r.For == "0" {
		return nil
	}
	end := time.Unix(0, 0)
	start, ok := age.Before(r.For, end)
	r.duration = end.Sub(start)
	if !ok || r.duration < 0 || start.Before(end.AddDate(-1, 0, 0)) {
		return fmt.Errorf("for is a duration of up to a year, such as 90s, 10m or 2d, not %q", r.For)
	}
	if !r.hasEpisodes() {
		return errors.New("for needs states")
	}
	return nil
}

// hasEpisodes holds for any rule on warnings too, since a warning's key exists only while there is trouble.
func (r *Rule) hasEpisodes() bool { return len(r.States) > 0 || r.entity == events.EntityWarning }

// names reports whether the rule is about a key, whatever its state and labels.
func (r *Rule) names(key events.Key) bool {
	return key.Entity == r.entity && r.Names.admits(key.Name, key.Namespace+"/"+key.Name) && r.Clusters.admits(key.Cluster)
}

func (r *Rule) firesIn(state string) bool {
	return state != "" && r.hasEpisodes() && (len(r.States) == 0 || slices.Contains(r.States, state))
}

// rulesFor returns those that concern one projection of a hub.
func (r *Receiver) rulesFor(hub string, projection events.Projection) []*Rule {
	return slices.DeleteFunc(slices.Clone(r.Rules), func(rule *Rule) bool {
		return !rule.Hubs.admits(hub) || !slices.Contains(rule.entity.Projections(), projection)
	})
}
