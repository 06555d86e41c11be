package files

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// mentions are the newest times in an object, by the clock that wrote them.
type mentions struct {
	Hub, Member time.Time
	// Cluster names the member.
	Cluster string
}

// mentionsOf takes every time in a status that is about one cluster to come from that cluster's clock.
func mentionsOf(known *product.Descriptor, o untyped.Object) mentions {
	metadata, status := untyped.Map(o, "metadata"), untyped.Map(o, "status")
	m := mentions{Hub: later(timeAt(metadata, "creationTimestamp"), timeAt(metadata, "deletionTimestamp"))}
	for _, entry := range untyped.Maps(metadata["managedFields"]) {
		m.Hub = later(m.Hub, timeAt(entry, "time"))
	}
	if field := known.ClusterField; field != "" {
		m.Cluster, _, _ = unstructured.NestedString(o, strings.Split(field, ".")...)
		m.Member = newestIn(status, maxDepth)
	} else {
		// What else a status says of each cluster only repeats other objects.
		m.Hub = later(m.Hub, newestIn(status["conditions"], maxDepth))
	}
	return m
}

// maxDepth is far beyond any real object.
const maxDepth = 200

func isTimeField(field string) bool {
	return field == "time" || field == "lastTransitionTime" ||
		slices.ContainsFunc(products.All, func(p *product.Product) bool { return slices.Contains(p.TimeFields, field) })
}

func newestIn(value any, levels int) (newest time.Time) {
	if levels == 0 {
		return newest
	}
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			newest = later(newest, newestIn(inner, levels-1))
		}
	case untyped.Object:
		for field, inner := range value {
			if isTimeField(field) {
				newest = later(newest, timeAt(value, field))
			} else {
				newest = later(newest, newestIn(inner, levels-1))
			}
		}
	}
	return newest
}

// timeAt returns zero unless the field is a time that a fact could have.
func timeAt(o untyped.Object, field string) time.Time {
	if when, err := time.Parse(time.RFC3339, untyped.Text(o, field)); err == nil && inRange(when) {
		return when
	}
	return time.Time{}
}

// A dumpDate is the latest time that a dump is known to have reached, or zero.
type dumpDate struct {
	time time.Time
	// doubt, unless nil, tells of a later time in the dump that was not believed.
	doubt *InputError
}

// A witness is an object that mentions a time.
type witness struct {
	time time.Time
	item *item
}

func sortWitnesses[K comparable](witnesses map[K]witness) []witness {
	return slices.SortedFunc(maps.Values(witnesses), func(a, b witness) int {
		return cmp.Or(a.time.Compare(b.time), a.item.Compare(b.item.Ref))
	})
}

// witnessesOf returns, each in order of time, the hub's newest time in each object, each member's
// newest time, and each member's last heartbeat.
func witnessesOf(items iter.Seq[*item]) (hub, members, heartbeats []witness) {
	byObject, byMember, byHeartbeat := map[events.Ref]witness{}, map[string]witness{}, map[events.Ref]witness{}
	for found := range items {
		if found.Observation == nil {
			continue
		}
		if found.Mentions.Hub.After(byObject[found.Ref].time) {
			byObject[found.Ref] = witness{found.Mentions.Hub, found}
		}
		if found.Mentions.Member.After(byMember[found.Mentions.Cluster].time) {
			byMember[found.Mentions.Cluster] = witness{found.Mentions.Member, found}
		}
		if found.Heartbeat.After(byHeartbeat[found.Ref].time) {
			byHeartbeat[found.Ref] = witness{found.Heartbeat, found}
		}
	}
	return sortWitnesses(byObject), sortWitnesses(byMember), sortWitnesses(byHeartbeat)
}

// dateDump dates a dump by the times in its objects, so that no single wrong one decides. The hub's
// clock is believed unless it stands apart. A member's may be ahead, so it needs another clock's support.
func dateDump(items iter.Seq[*item], now time.Time) dumpDate {
	hub, members, heartbeats := witnessesOf(items)
	onHub := hubTime(hub, members, now)
	onMembers := membersTime(onHub, members, heartbeats)
	if !isFuture(onHub, now) && onMembers.After(now) {
		onMembers = now
	}
	date := dumpDate{time: later(onHub, onMembers)}

	const advice = "give --at to say when the dump was taken"
	all := slices.Concat(hub, members)
	if len(all) == 0 {
		return date
	}
	latest := slices.MaxFunc(all, func(a, b witness) int { return a.time.Compare(b.time) })
	for _, behind := range heartbeats {
		ahead := heartbeats[len(heartbeats)-1]
		if ahead.time.Sub(behind.time) > events.HeartbeatTimeout && date.time.Sub(behind.time) <= events.HeartbeatTimeout {
			date.doubt = ahead.item.Place.faultf("the heartbeat of %s is %s ahead of that of %s. Either that clock is ahead, as is assumed, or %[3]s is silent: %s",
				ahead.item.Name, ahead.time.Sub(behind.time).Round(time.Second), behind.item.Name, advice)
			return date
		}
	}
	if latest.time.Sub(date.time) > time.Hour {
		date.doubt = latest.item.Place.faultf("%s mentions %s, which the rest of the input does not bear out, so that time dates nothing: %s",
			latest.item.Ref, formatTime(latest.time), advice)
	}
	return date
}

// hubTime returns the latest of the hub's own times that can be believed.
func hubTime(hub, members []witness, now time.Time) time.Time {
	var times []time.Time
	for _, w := range slices.Concat(hub, members) {
		times = append(times, w.time)
	}
	slices.SortFunc(times, time.Time.Compare)
	// A dump cannot come from the future, unless most of it says so: then this machine's clock is the odd one.
	future := len(times) > 1 && isFuture(times[(len(times)-1)/2], now)
	for _, w := range slices.Backward(hub) {
		apart := w.time.Equal(times[len(times)-1]) && standsApart(times, now)
		if !apart && (future || !isFuture(w.time, now)) {
			return w.time
		}
	}
	return time.Time{}
}

// membersTime returns the latest time that two clocks have about reached, the hub's being one.
func membersTime(onHub time.Time, members, heartbeats []witness) time.Time {
	reached := onHub
	switch {
	case len(members) > 1:
		reached = later(onHub, members[len(members)-2].time)
	case len(members) == 1 && onHub.IsZero():
		reached = members[0].time
	}
	// Even several clocks that are ahead must not make half of the fleet look silent.
	if len(heartbeats) > 0 {
		if median := heartbeats[(len(heartbeats)-1)/2].time; reached.Sub(median) > events.HeartbeatTimeout-jitter {
			reached = later(onHub, median)
		}
	}
	for _, w := range slices.Backward(members) {
		if w.time.Sub(reached) <= jitter {
			return later(reached, w.time)
		}
	}
	return reached
}
