package trim

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

const (
	// maxManager is the API server's own limit on a field manager's name.
	maxManager  = 128
	maxManagers = 16
)

// Manager bounds a field manager's name as the API server does.
func Manager(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxManager)], "") }

// lastWriters reads an object's managed fields, and reports whether its status was written after
// the entries that it returns. Entries for the status count among those only if withStatus is set.
func lastWriters(metadata untyped.Object, withStatus bool) (_ *events.Via, statusSince bool) {
	var (
		managers       []string
		newest, status time.Time
	)
	entries, _ := metadata["managedFields"].([]any)
	for _, item := range entries {
		entry, _ := item.(untyped.Object)
		at, err := time.Parse(time.RFC3339, untyped.Text(entry, "time"))
		switch manager := untyped.Text(entry, "manager"); {
		case err != nil || manager == "" || at.Year() < 1 || at.Year() >= 9999:
		case !withStatus && untyped.Text(entry, "subresource") == "status":
			if at.After(status) {
				status = at
			}
		case at.After(newest):
			managers, newest = append(managers[:0], Manager(manager)), at
		case at.Equal(newest) && len(managers) < maxManagers:
			managers = append(managers, Manager(manager))
		}
	}
	if managers == nil {
		return nil, false
	}
	slices.Sort(managers)
	return &events.Via{Managers: slices.Compact(managers), Time: newest.UTC()}, status.After(newest)
}
