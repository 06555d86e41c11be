package files

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// check refuses input that would harm the log for good.
func (i *importer) check(p *player, head events.Position) error {
	if err := i.checkTime(p.start(), head.Time); err != nil {
		return err
	}
	if i.options.Complete {
		if err := i.checkNothingLeftOut(p); err != nil {
			return err
		}
	}
	if !i.options.At.IsZero() {
		return nil
	}
	if err := i.checkVersions(p); err != nil || !i.options.Complete {
		return err
	}
	return i.checkNothingCreatedSince(p.recorder.State)
}

func (i *importer) checkTime(start, head time.Time) error {
	first := i.input.firstDated()
	if start.Before(head) {
		err := fmt.Errorf("the time %s is before the log's last fact, at %s: history cannot be inserted, so import it under another --hub",
			formatTime(start), formatTime(head))
		if first != nil {
			return first.Place.fault(err)
		}
		return err
	}
	// A recording with one time has only the log's to be checked against.
	now := time.Now()
	alone := first != nil && i.input.datedEvents == 1 && !first.borneOut()
	if alone && !head.IsZero() && isFuture(start, now) && standsApart([]time.Time{head, start}, now) {
		return first.Place.faultf("the input's only time, %s, is in the future, and nothing earlier could be added after it. "+
			"If it is right, add a BOOKMARK event with the same time", formatTime(start))
	}
	return nil
}

// behind returns the objects of which the input has only older versions than the log.
func (in *Input) behind(past *record.State) map[events.Ref]bool {
	behind := map[events.Ref]bool{}
	if past.Size() == 0 {
		return behind
	}
	for found := range in.items {
		if found.Observation == nil {
			continue
		}
		last, _ := past.Last(found.Ref)
		if soFar, seen := behind[found.Ref]; soFar || !seen {
			behind[found.Ref] = 0 < found.Version && found.Version < last.Revision
		}
	}
	maps.DeleteFunc(behind, func(_ events.Ref, is bool) bool { return !is })
	return behind
}

// checkVersions refuses input that is behind the log, unless its own times say that it is later.
func (i *importer) checkVersions(p *player) error {
	if len(p.rewound) == 0 {
		return nil
	}
	for found := range i.input.items {
		if found.Observation == nil || !p.rewound[found.Ref] {
			continue
		}
		last, _ := p.recorder.Last(found.Ref)
		// The same content does no harm, unless the dump's age also decides what is deleted.
		if found.UID == last.UID && (found.Deleted || found.Content == last.Content && !i.options.Complete) {
			continue
		}
		behind := fmt.Sprintf("it has %s at resourceVersion %d, and the log at %d", found.Ref, found.Version, last.Revision)
		if found.Time.IsZero() {
			return found.Place.faultf("this input is older than the log: %s. "+
				"Import it under another --hub or, if the hub was restored from a backup, date it with --at", behind)
		}
		i.input.options.Warn(found.Place.faultf("this watch is later than the log, yet %s. The hub is taken to have been restored or rebuilt", behind))
		break
	}
	return nil
}

// checkNothingCreatedSince refuses to delete an object that the hub wrote after all that the dump holds.
func (i *importer) checkNothingCreatedSince(past *record.State) error {
	listedAt := i.input.listingVersion()
	var newest events.Ref
	highest := listedAt
	for kind, ofKind := range past.Objects {
		for name, last := range ofKind.All() {
			ref := events.Ref{Kind: kind, Namespace: name.Namespace, Name: name.Name}
			if last.Revision > highest && i.input.listed[ref] == nil && !i.confirmedEmpty(kind) {
				newest, highest = ref, last.Revision
			}
		}
	}
	if listedAt == 0 || highest == listedAt {
		return nil
	}
	return fmt.Errorf("this dump seems older than the log: its highest resourceVersion is %d, and --complete would delete %s, which the log has at %d. "+
		"If that was deleted before the dump was taken, say when it was taken, as with --at now", listedAt, newest, highest)
}

// checkNothingLeftOut refuses a dump that looks like one of some kinds, or of one namespace.
func (i *importer) checkNothingLeftOut(p *player) error {
	if slices.Contains(i.options.Emptied, everyKind) {
		return nil
	}
	var lacking, names []string
	for _, kind := range slices.Sorted(maps.Keys(p.recorder.Objects)) {
		count, recorded := len(p.recorder.Objects[kind]), p.settings.RecordResources || products.Find(kind) != nil
		if count > 0 && recorded && !i.input.kinds[kind] && !i.confirmedEmpty(kind) {
			lacking, names = append(lacking, fmt.Sprintf("%s (%d)", kind.Name(), count)), append(names, kind.Name())
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("--complete would delete all that the log holds of kinds that the dump lacks: %s. "+
			"Add them to the dump, or leave out --complete. If the hub really has none left, add --emptied %s",
			strings.Join(lacking, ", "), strings.Join(names, ","))
	}
	return i.checkAllNamespaces(p.recorder.State)
}

func (i *importer) checkAllNamespaces(past *record.State) error {
	listed, others := map[string]bool{}, map[string]bool{}
	for _, found := range i.input.listing {
		if found.Namespace != "" {
			listed[found.Namespace] = true
		}
	}
	for kind, ofKind := range past.Objects {
		for name := range ofKind.All() {
			if name.Namespace != "" && !listed[name.Namespace] && products.Find(kind) != nil && !i.confirmedEmpty(kind) {
				others[name.Namespace] = true
			}
		}
	}
	// One namespace may well have been deleted.
	if len(listed) != 1 || len(others) < 2 {
		return nil
	}
	return fmt.Errorf("the dump holds the namespace %s alone, and --complete would delete all that the log holds in %d others. "+
		"Dump with kubectl's -A, or leave out --complete. If they really are empty, add --emptied %s",
		slices.Collect(maps.Keys(listed))[0], len(others), everyKind)
}

// everyKind stands for all in [ImportOptions.Emptied].
const everyKind = "all"

// confirmedEmpty reports whether the input lacks a kind that the user says the hub has none of.
func (i *importer) confirmedEmpty(kind events.Kind) bool {
	names := []string{everyKind, kind.Name(), string(kind)}
	if known := products.Find(kind); known != nil {
		names = append(names, known.Plural, known.Plural+"."+kind.Group())
	}
	return !i.input.kinds[kind] && slices.ContainsFunc(i.options.Emptied, func(given string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, given) })
	})
}

// A page is a List in the input. The API server gives a long listing in several.
type page struct {
	place place
	pagedListing
	// remaining is how many items follow this page's own, if the server said so.
	items, remaining int64
	continued        bool
}

// A pagedListing is what the pages of one listing have in common.
type pagedListing struct {
	apiVersion, kind string
	version          uint64
}

func pageOf(at place, list untyped.Object, items int) page {
	metadata := untyped.Map(list, "metadata")
	remaining, _ := metadata["remainingItemCount"].(int64)
	return page{
		place:        at,
		pagedListing: pagedListing{untyped.Text(list, "apiVersion"), untyped.Text(list, "kind"), versionOf(list)},
		items:        int64(items),
		remaining:    remaining,
		continued:    untyped.Text(metadata, "continue") != "" || remaining > 0,
	}
}

// missingPages names a page of each listing that goes on beyond the input.
func missingPages(pages []page) (holes []*InputError) {
	items, ended := map[pagedListing]int64{}, map[pagedListing]bool{}
	for _, p := range pages {
		items[p.pagedListing] += p.items
		ended[p.pagedListing] = ended[p.pagedListing] || !p.continued && p.version > 0
	}
	named := map[pagedListing]bool{}
	for _, p := range pages {
		whole := ended[p.pagedListing] && items[p.pagedListing] >= p.items+p.remaining
		if p.continued && !whole && !named[p.pagedListing] {
			named[p.pagedListing] = true
			holes = append(holes, p.place.faultf("this %s is one page of a longer listing (it has metadata.continue), and not all the others are here", p.kind))
		}
	}
	return holes
}

// listingVersion returns the highest resourceVersion that the hub had reached when it was listed, or 0.
func (in *Input) listingVersion() (highest uint64) {
	for _, found := range in.listing {
		highest = max(highest, found.Version)
	}
	for _, p := range in.pages {
		highest = max(highest, p.version)
	}
	return highest
}

// checkWhole refuses input that cannot be a listing of the whole hub, whatever the log holds.
func (in *Input) checkWhole(mayBeEmpty bool) error {
	if !in.hasListing {
		return errors.New("only a dump can be complete, and the input holds watch events alone")
	}
	if len(in.holes) > 0 {
		return fmt.Errorf("--complete is refused, since objects may be missing: %w. Dump that again or, if it is no part of the dump, leave it out", in.holes[0])
	}
	if !mayBeEmpty && !in.hasKind(func(*product.Descriptor) bool { return true }) {
		return errors.New("--complete is refused, since the input holds no " + products.Names() + " objects: " +
			"kubectl prints an empty List when it fails, too. If the hub really has none left, import it with --emptied all")
	}
	return nil
}
