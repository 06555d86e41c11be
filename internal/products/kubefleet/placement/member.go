package placement

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A member is all that a placement reads of a member cluster.
type member struct {
	// silent is set for a cluster that has joined, and whose heartbeat has lapsed.
	silent bool
	// leaving is set for one that is being deleted or is gone.
	leaving, gone bool
}

// readMember is given nil for a cluster that the log does not hold.
func readMember(world *fold.World, object *fold.Object) member {
	view := fold.View[kube.MemberCluster](object)
	switch {
	case object == nil:
		gone := world.HasAll(events.KindMemberCluster)
		return member{leaving: gone, gone: gone}
	case view == nil:
		return member{}
	case view.Deleting():
		return member{leaving: true}
	}
	agent := view.MemberAgent()
	if agent == nil || object.Heartbeat != events.HeartbeatLapsed {
		return member{}
	}
	joined := agent.Conditions.Find("Joined")
	return member{silent: joined == nil || joined.Status != events.False}
}

func memberNamed(world *fold.World, name string) member {
	return readMember(world, world.Object(events.KindMemberCluster, "", name))
}

const heartbeatRule = "A member cluster that has joined is warned of when its agent's last heartbeat is over 5 minutes old."

// watchHeartbeat keeps a cluster's HeartbeatLapsed warning.
func watchHeartbeat(world *fold.World, ledger *fold.Ledger, name string) {
	key := events.WarningHeartbeatLapsed.Key(events.AboutCluster, "", name)
	object := world.Object(events.KindMemberCluster, "", name)
	switch {
	case !readMember(world, object).silent:
		ledger.Remove(key)
	case ledger.Get(key) == nil:
		last := fold.View[kube.MemberCluster](object).MemberAgent().LastReceivedHeartbeat
		message := "The cluster's heartbeat has lapsed: its member agent has sent none."
		if !last.IsZero() {
			message = "The cluster's heartbeat has lapsed: the last is dated " + last.UTC().Format(time.RFC3339) + "."
		}
		ledger.Raise(key, &events.Warning{
			Type: events.WarningHeartbeatLapsed, About: events.AboutCluster, Since: last, Clusters: []string{name}, Message: message,
		})
	}
}
