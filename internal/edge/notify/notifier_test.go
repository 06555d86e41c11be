package notify

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

func TestNothingIsLostToARestartOrAnOutageAndThePreviewAgrees(t *testing.T) {
	r, chat := newRig(t, "east", "west"), newSink(t, "chat")
	stop := r.start(violations, chat)
	r.report("east+")
	first := r.want(chat, "east+")[0]
	if link := "https://fleetfold.example/?at=" + strings.ReplaceAll(first.Since.Format(time.RFC3339Nano), ":", "%3A") + "&hub=default&name=tls&namespace=sec&of=policy"; first.Link != link ||
		first.Summary != "Hub default: policy sec/tls on east is NonCompliant." || !strings.Contains(first.Detail, "checked") || first.OrEarlier {
		t.Errorf("the first is %+v", first)
	}

	r.await(chat, "has had one", func(s eventlog.ReceiverStatus) bool { return s.Delivered == 1 })
	chat.answer(status(http.StatusBadGateway))
	r.report("east- west+ east+ west-")
	failing := r.awaitFailure(chat, "answers 502 Bad Gateway")
	if failing.Waiting == 0 || failing.Lag == 0 || strings.Contains(failing.LastError, "hush") {
		t.Errorf("the failing receiver stands at %+v", failing)
	}
	stop()
	r.report("east- east+")
	chat.answer(nil)
	r.start(violations, chat)
	sent := r.want(chat, "east+ east- east+ east- east+ west+ west-")
	r.await(chat, "is up to date", func(s eventlog.ReceiverStatus) bool {
		return s.Lag == 0 && s.Waiting == 0 && s.Firing == 1 && s.Delivered == 7 && s.FailingSince.IsZero() && s.LastError == failing.LastError
	})

	config := r.config(violations, chat)
	preview := logtest.Must(config.Preview(t.Context(), config.Receivers[0], logtest.Must(r.Hub.Log(t.Context()))(t), replay.Point{}, replay.Point{}))(t)
	byID := func(all []Notification) map[string]Notification {
		found := map[string]Notification{}
		for _, n := range all {
			found[n.ID.String()] = n
		}
		return found
	}
	if !reflect.DeepEqual(byID(preview.Notifications), byID(sent)) {
		t.Errorf("the preview has\n%+v\nand the receiver got\n%+v", preview.Notifications, sent)
	}
}

func TestADeadReceiverDelaysNoOther(t *testing.T) {
	r, hanging, gone, moved, busy, well := newRig(t, "east"), newSink(t, "hanging"), newSink(t, "gone"), newSink(t, "moved"), newSink(t, "busy"), newSink(t, "well")
	hanging.answer(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	gone.answer(status(http.StatusGone))
	moved.answer(status(http.StatusTemporaryRedirect, "Location", well.URL))
	busy.answer(status(http.StatusTooManyRequests, "Retry-After", "3600"))
	stop := r.start(violations, hanging, gone, moved, busy, well)
	r.report("east+ east- east+")
	r.awaitFailure(gone, "410 Gone, so nothing is sent")
	r.awaitFailure(busy, "429")
	r.awaitFailure(moved, "no redirect is followed")
	// One that has not asked for a pause has been tried again by then.
	logtest.Eventually(t, "the third try", func() bool { return moved.answer(status(http.StatusFound, "Location", well.URL)) >= 3 })
	r.want(well, "east+ east- east+")
	if toGone, toBusy := gone.answer(nil), busy.answer(nil); toGone != 1 || toBusy != 1 {
		t.Errorf("the one that is gone was tried %d times, and the busy one %d", toGone, toBusy)
	}

	stop()
	r.start(violations, gone)
	r.want(gone, "east+ east- east+")
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999": maxRetryAfter, "Tue, 01 Jan 2030 00:01:30 GMT": 90 * time.Second,
	} {
		if got := retryAfter(text, midnight); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestADurationPassesWithTicksAndOutlastsARestart(t *testing.T) {
	const lasting = "{name: Lasting, kind: policies, perCluster: true, states: NonCompliant, for: 10m}"
	r, chat := newRig(t, "east", "west"), newSink(t, "chat")
	stop := r.start(lasting, chat)
	began := r.report("east+ west+")
	r.await(chat, "has stored its position", func(s eventlog.ReceiverStatus) bool { return s.Lag == 0 })
	stop()
	r.start(lasting, chat)
	r.ahead = 9 * time.Minute
	r.report("west-")
	r.ahead = 11 * time.Minute
	r.record(events.Tick{})
	if n := r.want(chat, "east+")[0]; !n.Since.Equal(began.Time) || n.Time.Sub(n.Since) != 10*time.Minute {
		t.Errorf("it is %+v", n)
	}
}

func TestAnImportPagesNobodyUntilABridgeConfirmsIt(t *testing.T) {
	r, chat := newRig(t, "east", "west"), newSink(t, "chat")
	r.start(violations, chat)
	r.hub.Now = time.Now().Add(time.Second)
	r.policy.Report("east", events.NonCompliant, "")
	r.policy.Report("west", events.NonCompliant, "")
	r.hub.Wait(time.Minute)
	r.policy.Report("west", events.Compliant, "")
	simtest.Play(t, r.Hub, r.hub.Recording())
	r.await(chat, "has passed the import", func(s eventlog.ReceiverStatus) bool { return s.Lag == 0 })
	r.want(chat, "")

	r.ahead = time.Hour
	r.record(simtest.Listing(t, r.hub)...)
	r.want(chat, "east+")
}

func TestChangedRulesResolveWhatTheyNoLongerCover(t *testing.T) {
	r, chat := newRig(t, "east", "west"), newSink(t, "chat")
	r.report("east+")
	stop := r.start(violations, chat)
	r.want(chat, "east+")
	r.await(chat, "has had one", func(s eventlog.ReceiverStatus) bool { return s.Delivered == 1 })
	if _, err := Forget(t.Context(), r.Hub, "chat"); err == nil || !strings.Contains(err.Error(), "is in use") {
		t.Errorf("forgetting a receiver that is served gives %v", err)
	}
	stop()

	stop = r.start("{name: Evictions, kind: evictions}", chat)
	if last := r.want(chat, "east+ east-")[1]; !last.Withdrawn || last.State != "NonCompliant" {
		t.Errorf("the last is %+v", last)
	}
	r.await(chat, "has left the projection", func(s eventlog.ReceiverStatus) bool {
		return reflect.DeepEqual(s.Projections, []events.Projection{events.ProjectionEviction})
	})
	stop()
	if !logtest.Must(Forget(t.Context(), r.Hub, "chat"))(t) || len(logtest.Must(r.Hub.Receivers(t.Context()))(t)) > 0 {
		t.Error("the receiver is not forgotten")
	}
}

func TestAReceiverThatPruningOvertakesSaysSoAndFindsLabelsInTheBase(t *testing.T) {
	const inProduction = "{name: Violated, kind: policies, perCluster: true, states: NonCompliant, labels: team=shop, clusterLabels: env=prod}"
	r, chat := newRig(t, "east", "west", "lab"), newSink(t, "chat")
	label := func(ref events.Ref, name, value string) {
		r.hub.Put(ref, sim.Object{"labels": sim.Object{name: value}})
	}
	label(r.policy.Root(), "team", "shop")
	for cluster, env := range map[string]string{"east": "prod", "west": "prod", "lab": "test"} {
		label(events.Ref{Kind: events.KindManagedCluster, Name: cluster}, "env", env)
	}
	stop := r.start(inProduction, chat)
	r.report("lab+ east+")
	r.want(chat, "east+")
	r.await(chat, "has had one", func(s eventlog.ReceiverStatus) bool { return s.Delivered == 1 })
	stop()

	r.report("east- west+ west- west+")
	r.prune()
	r.start(inProduction, chat)
	r.want(chat, "east+ east- west+")
	r.await(chat, "shows the skip", func(s eventlog.ReceiverStatus) bool { return !s.SkippedAt.IsZero() })

	r.report("west-")
	config := r.config(strings.Replace(inProduction, "}", "}, {name: Slow, kind: warnings, for: 1h}", 1), chat)
	preview := logtest.Must(config.Preview(t.Context(), config.Receivers[0], logtest.Must(r.Hub.Log(t.Context()))(t), replay.Point{}, replay.Point{}))(t)
	if all := preview.Notifications; len(all) != 2 || all[1].Status != Resolved {
		t.Errorf("the preview of the pruned log is %+v", all)
	}
}

func TestARefoldIntoAnotherEpochIsNoNews(t *testing.T) {
	r, chat, late := newRig(t, "east", "west", "north"), newSink(t, "chat"), newSink(t, "late")
	r.report("north+")
	r.prune()
	stop := r.start(violations, chat)
	middle := r.report("west+")
	r.report("west- east+")
	r.want(chat, "north+ west+ west- east+")
	r.await(chat, "is up to date", func(s eventlog.ReceiverStatus) bool { return s.Delivered == 4 })
	stop()

	logtest.Check(t, r.JetStream.DeleteStream(t.Context(), streams.Name(events.DefaultHub, string(events.ProjectionCompliance))))
	logtest.Check(t, workers.CatchUp(t.Context(), r.Hub, middle.Sequence, workers.Options{}))
	r.run(logtest.Must(New(r.config(violations, chat, late)))(t))
	// This gives a notifier that would take the stream's end for the present the time to do so.
	time.Sleep(pollInterval)
	r.record(events.Tick{})
	r.await(chat, "has skipped", func(s eventlog.ReceiverStatus) bool { return !s.SkippedAt.IsZero() })
	// What the base holds comes back as corrections, and is no less true.
	r.want(late, "north+ east+")
	r.report("east-")
	r.want(chat, "north+ west+ west- east+ east-")
}

func TestRulesThatAreChangedAndChangedBackLoseNoAlert(t *testing.T) {
	clusters := sites(batchSize + 10)
	r, chat := newRig(t, clusters...), newSink(t, "chat")
	firing := func(s eventlog.ReceiverStatus) bool { return s.Firing == len(clusters) && s.Waiting == 0 }
	r.report(strings.Join(clusters, "+ ") + "+")
	stop := r.start(violations, chat)
	r.await(chat, "has had all", firing)
	stop()
	chat.answer(status(http.StatusBadGateway))
	stop = r.start(strings.Replace(violations, "Violated", "Renamed", 1), chat)
	r.awaitFailure(chat, "502")
	stop()
	chat.answer(nil)
	r.start(violations, chat)
	r.await(chat, "has had all again", firing)
}

func TestAJournalThatCannotBeWrittenShowsAndLosesNothing(t *testing.T) {
	r, chat := newRig(t, "east"), newSink(t, "chat")
	r.start(violations, chat)
	config := logtest.Must(r.JetStream.Stream(t.Context(), streams.Receivers))(t).CachedInfo().Config
	config.MaxMsgSize = 1
	logtest.Must(r.JetStream.UpdateStream(t.Context(), config))(t)
	r.report("east+")
	r.awaitFailure(chat, "position is not stored")
	config.MaxMsgSize = -1
	logtest.Must(r.JetStream.UpdateStream(t.Context(), config))(t)
	r.want(chat, "east+")
	r.await(chat, "works again", func(s eventlog.ReceiverStatus) bool { return s.FailingSince.IsZero() })
}

func TestAnErrorRepeatsNothingOfAnAnswer(t *testing.T) {
	r, echo := newRig(t), newSink(t, "echo")
	echo.answer(status(http.StatusFound, "Location", "http://[/hush"))
	config := r.config(violations, echo)
	if err := config.Test(t.Context(), config.Receivers[0], "prod"); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("the error is %v", err)
	}
}

func TestAStandbyTakesOverAJournalThatStaysSmall(t *testing.T) {
	clusters := sites(batchSize + 10)
	fail, mend := strings.Join(clusters, "+ ")+"+ ", strings.Join(clusters, "- ")+"- "
	r, chat := newRig(t, clusters...), newSink(t, "chat")
	stop := r.start(violations, chat)
	r.start(violations, chat)
	all := strings.Repeat(fail+mend, 3) + fail
	r.report(all)
	r.want(chat, all)
	r.await(chat, "is up to date", func(s eventlog.ReceiverStatus) bool { return s.Waiting == 0 && s.Firing == len(clusters) })
	if state := logtest.Must(r.JetStream.Stream(t.Context(), streams.Receivers))(t).CachedInfo().State; state.FirstSeq == 1 {
		t.Errorf("the journal has all its %d entries", state.Msgs)
	}
	stop()
	r.report(mend)
	r.want(chat, all+mend)
}
