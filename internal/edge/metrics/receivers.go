package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fleetfold/fleetfold/eventlog"
)

// receiverLabel has the names that an operator has configured, so a hub cannot add series.
var receiverLabel = label{name: "receiver"}

var (
	receiverLag       = newFamily("receiver_lag_decisions", "Decisions after the receiver's stored position.", receiverLabel)
	receiverWaiting   = newFamily("receiver_waiting_notifications", "Notifications that are being delivered.", receiverLabel)
	receiverFiring    = newFamily("receiver_firing", "Episodes that have fired and not resolved.", receiverLabel)
	receiverDelivered = newFamily("receiver_delivered_total", "Notifications that the receiver has taken.", receiverLabel)
	receiverFailing   = newFamily("receiver_failing", "1 while nothing can be delivered.", receiverLabel)
	receiverServed    = newFamily("receiver_served", "1 while a process notifies the receiver.", receiverLabel)
	receiverLastError = newFamily("receiver_last_error_timestamp_seconds", "When the last error first came, or 0.", receiverLabel)
)

func collectReceivers(ctx context.Context, hub *eventlog.Hub, out chan<- prometheus.Metric) error {
	receivers, err := hub.Receivers(ctx)
	for _, r := range receivers {
		for f, value := range map[*family]float64{
			receiverLag: float64(r.Lag), receiverWaiting: float64(r.Waiting), receiverFiring: float64(r.Firing), receiverDelivered: float64(r.Delivered),
			receiverFailing: oneIf(!r.FailingSince.IsZero()), receiverServed: oneIf(r.Notifier != nil), receiverLastError: float64(max(r.LastErrorAt.Unix(), 0)),
		} {
			out <- series{f, [2]string{r.Name}}.metric(hub.Name(), value)
		}
	}
	return err
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
