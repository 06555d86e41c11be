package events

import (
	"fmt"
	"slices"
	"strings"
)

const stateUnknown = "Unknown"

// stateUnless withholds a state that rests on the absence of a kind which was not seen.
func stateUnless(unseen Kind, state string) string {
	if unseen != "" {
		return stateUnknown
	}
	return state
}

func unseenDetail(kinds ...Kind) string {
	var names []string
	for _, kind := range kinds {
		if kind != "" {
			names = append(names, kind.Name())
		}
	}
	switch last := len(names) - 1; last {
	case -1:
		return ""
	case 0:
		return "The input had no " + names[0] + "."
	default:
		return "The input had no " + strings.Join(names[:last], ", ") + " or " + names[last] + "."
	}
}

func unreachableDetail(clusters int) string {
	switch clusters {
	case 0:
		return ""
	case 1:
		return "1 cluster is unreachable, and is shown as last known."
	}
	return fmt.Sprintf("%d clusters are unreachable, and are shown as last known.", clusters)
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(sentence string) bool { return sentence == "" }), " ")
}
