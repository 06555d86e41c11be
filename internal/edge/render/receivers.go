package render

import (
	"fmt"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/replay"
)

func (p *page) receivers(hubs []replay.HubStatus) {
	var rows [][]any
	var remarks []string
	for _, hub := range hubs {
		for _, r := range hub.Receivers {
			rows = append(rows, []any{r.Name, hub.Hub, r.Lag, r.Waiting, r.Firing, r.Delivered, Time(r.LastDelivery), holder(r.Notifier)})
			for _, remark := range receiverRemarks(r) {
				remarks = append(remarks, fmt.Sprintf("Hub %s, receiver %s: %s", hub.Hub, r.Name, remark))
			}
		}
	}
	table(p, rows, []string{"RECEIVER", "HUB", "LAG", "WAITING", "FIRING", "DELIVERED", "LAST DELIVERY", "NOTIFIER"}, func(row []any) []any { return row })
	for _, remark := range remarks {
		p.paragraph(remark)
	}
}

func receiverRemarks(r eventlog.ReceiverStatus) (remarks []string) {
	if !r.FailingSince.IsZero() {
		remarks = append(remarks, fmt.Sprintf("Failing since %s: %s. What it is owed is kept.", Time(r.FailingSince), r.LastError))
	} else if r.LastError != "" {
		remarks = append(remarks, fmt.Sprintf("Its last error, at %s, has passed: %s.", Time(r.LastErrorAt), r.LastError))
	}
	remarks = appendIf(!r.SkippedAt.IsZero(), remarks,
		fmt.Sprintf("At %s it went on from the present state, since decisions that it had not had were gone.", Time(r.SkippedAt)))
	return appendIf(r.Notifier == nil, remarks, `No process notifies it. If that is for good, run "fleetfold notify forget `+r.Name+`".`)
}
