package files

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
)

// Omissions are what an answer from files does not take into account.
type Omissions struct {
	// Unseen are those kinds of the input's products of which neither it nor the log holds an object.
	Unseen []events.Kind `json:"unseen,omitempty"`
	// PassedOver begins with the objects that look like a hub's own.
	PassedOver []PassedOver `json:"passedOver,omitempty"`
	// SkippedFiles are empty, or lie in a folder and do not hold Kubernetes objects.
	SkippedFiles []string `json:"skippedFiles,omitempty"`
}

// PassedOver describes the input's objects of one kind that no rule reads.
type PassedOver struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Count      int    `json:"count"`
	// Names are those of the first few.
	Names []string `json:"names,omitempty"`
	// Resembles is the hub's kind of the same name, if there is one.
	Resembles events.Kind `json:"resembles,omitempty"`
}

const namesShown = 3

func (p PassedOver) String() string {
	text := fmt.Sprintf("%s (%s)", p.Kind, p.APIVersion)
	if len(p.Names) > 0 {
		text += " " + strings.Join(p.Names, ", ")
	}
	if more := p.Count - len(p.Names); more > 0 && len(p.Names) > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	if p.Resembles != "" {
		text += fmt.Sprintf(": the rules read %s of the group %s", p.Resembles.Name(), p.Resembles.Group())
	}
	return text
}

// omissions leaves out the objects that are in use as resources, unless they look like a mistake.
func (p *player) omissions(resourcesInUse bool) *Omissions {
	var passed []PassedOver
	index := map[events.Kind]int{}
	others, _ := p.input.others()
	for _, found := range slices.Concat(others, p.input.nameless) {
		resembles := resembledKind(found.Kind)
		if resourcesInUse && resembles == "" && found.Name != "" {
			continue
		}
		if _, known := index[found.Kind]; !known {
			index[found.Kind] = len(passed)
			passed = append(passed, PassedOver{APIVersion: found.APIVersion, Kind: found.Kind.Name(), Resembles: resembles})
		}
		ofKind := &passed[index[found.Kind]]
		ofKind.Count++
		if found.Name != "" && len(ofKind.Names) < namesShown {
			ofKind.Names = append(ofKind.Names, events.QualifiedName(found.Namespace, found.Name))
		}
	}
	slices.SortStableFunc(passed, func(a, b PassedOver) int {
		return cmp.Or(cmp.Compare(b.Resembles, a.Resembles), cmp.Compare(a.Kind, b.Kind))
	})
	return &Omissions{Unseen: p.unseenKinds(), PassedOver: passed, SkippedFiles: p.input.skipped}
}

// others counts the items that are not of a hub's kinds, and returns each such object's first.
func (in *Input) others() (first []*item, count uint64) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(in.kinds)), func(kind events.Kind) bool { return products.Find(kind) == nil }) {
		return nil, 0
	}
	mentioned := map[events.Ref]bool{}
	for found := range in.items {
		if found.Observation == nil || products.Find(found.Kind) != nil {
			continue
		}
		count++
		if !mentioned[found.Ref] {
			first, mentioned[found.Ref] = append(first, found), true
		}
	}
	return first, count
}

// resembledKind returns the hub's kind that differs from another only in its group or its letter case.
func resembledKind(kind events.Kind) events.Kind {
	for _, known := range products.Kinds {
		if strings.EqualFold(known.Kind.Name(), kind.Name()) {
			return known.Kind
		}
	}
	return ""
}

func noHubObjects(passed []PassedOver) error {
	text := "the input holds no " + products.Names() + " objects"
	for i, ofKind := range passed {
		if i == namesShown {
			text += fmt.Sprintf(". Other kinds: %d", len(passed)-i)
			break
		}
		text += ". Passed over " + ofKind.String()
	}
	return errors.New(text)
}
