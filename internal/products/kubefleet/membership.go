package kubefleet

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

func membership(view kube.Object, heartbeat events.Heartbeat) product.Membership {
	agent := view.(*kube.MemberCluster).MemberAgent()
	if agent == nil {
		return product.Membership{Health: product.Joining, Why: "Its member agent has not reported."}
	}
	m := product.Membership{Health: product.Healthy, LastHeartbeat: agent.LastReceivedHeartbeat.UTC()}
	switch joined, healthy := agent.Conditions.Find("Joined"), agent.Conditions.Find("Healthy"); {
	case joined != nil && joined.Reason == "InternalMemberClusterLeft":
		m.Health, m.Why = product.Leaving, "Its member agent has left the fleet."
	case joined != nil && joined.Status == events.False:
		m.Health, m.Why = product.Joining, strings.TrimSpace("Its member agent has not joined. "+joined.Message)
	case heartbeat == events.HeartbeatLapsed:
		m.Health, m.Why = product.Lapsed, "Its member agent has sent no heartbeat for over 5 minutes."
	case joined == nil || joined.Status != events.True || healthy == nil:
		m.Health, m.Why = product.Joining, "Its member agent has yet to say that it has joined and is healthy."
	case healthy.Status != events.True:
		m.Health, m.Why = product.Unhealthy, strings.TrimSpace("Its member agent reports that it is not healthy. "+healthy.Message)
	}
	return m
}
