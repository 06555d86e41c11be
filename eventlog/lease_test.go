package eventlog_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

func expectHeld(t *testing.T, err error, purpose string) {
	t.Helper()
	if held, ok := errors.AsType[*eventlog.HeldError](err); !ok || held.Holder.Purpose != purpose || held.Holder.PID != os.Getpid() {
		t.Fatalf("got %v, want a refusal that names the %s", err, purpose)
	}
}

func TestALeaseHasOneHolderUntilItIsReleased(t *testing.T) {
	s := start(t)
	lease := Must(s.Hub.Lease(t.Context(), eventlog.RoleBridge, "watch"))(t)
	Must(s.Hub.Lease(t.Context(), eventlog.RoleWorker, "another role"))(t).Release()
	Must(Must(s.Store.Hub("other"))(t).Lease(t.Context(), eventlog.RoleBridge, "another hub"))(t).Release()
	_, err := s.Hub.Lease(t.Context(), eventlog.RoleBridge, "import")
	expectHeld(t, err, "watch")
	_, err = s.Hub.TakeLease(t.Context(), eventlog.RoleBridge, "import")
	expectHeld(t, err, "watch")

	standby := Must(s.Hub.AwaitLease(t.Context(), eventlog.RoleBridge, "standby", func(*eventlog.HeldError) error {
		lease.Release()
		return nil
	}))(t)
	defer standby.Release()
	expectError(t, lease.Context().Err(), context.Canceled)
	lease.Release()
	if holder := Must(s.Hub.Holder(t.Context(), eventlog.RoleBridge))(t); holder == nil || holder.Purpose != "standby" {
		t.Errorf("the holder is %v", holder)
	}
}

func TestTakeLeaseWaitsOutADeadHolder(t *testing.T) {
	s := start(t)
	conn := connect(t, s.Folder.URL())
	dead := Must(hubOn(t, conn, eventlog.Options{}).Lease(t.Context(), eventlog.RoleBridge, "killed"))(t)
	defer dead.Release()
	conn.Close()
	Must(s.Hub.TakeLease(t.Context(), eventlog.RoleBridge, "import"))(t).Release()
	expectError(t, context.Cause(dead.Context()), eventlog.ErrLeaseLost)
}

func TestAHolderLearnsThatItWasReplaced(t *testing.T) {
	s := start(t)
	old := Must(s.Hub.Lease(t.Context(), eventlog.RoleWorker, "old"))(t)
	Check(t, Must(s.JetStream.KeyValue(t.Context(), "fleetfold_leases"))(t).Delete(t.Context(), "hub.default.worker"))
	defer Must(s.Hub.Lease(t.Context(), eventlog.RoleWorker, "new"))(t).Release()
	<-old.Context().Done()
	expectError(t, context.Cause(old.Context()), eventlog.ErrLeaseLost)
	old.Release()
	_, err := s.Hub.Lease(t.Context(), eventlog.RoleWorker, "third")
	expectHeld(t, err, "new")
}

func TestALeaseOutlivesTheServerThatKeptIt(t *testing.T) {
	first := start(t)
	s := Open(t, first.Dir, eventlog.Options{})
	kept := Must(s.Hub.Lease(t.Context(), eventlog.RoleBridge, "kept"))(t)
	defer kept.Release()
	first.Folder.Close()
	Eventually(t, "the new server has the lease", func() bool {
		Check(t, context.Cause(kept.Context()))
		return s.Folder.Serving() && Must(s.Hub.Holder(t.Context(), eventlog.RoleBridge))(t) != nil
	})
	_, err := s.Hub.TakeLease(t.Context(), eventlog.RoleBridge, "rival")
	expectHeld(t, err, "kept")
}

func TestALeaseThatARivalHadMeanwhileIsLost(t *testing.T) {
	s := start(t)
	hub, proxy := behindProxy(t, s)
	old := Must(hub.Lease(t.Context(), eventlog.RoleBridge, "old"))(t)
	defer old.Release()
	// The proxy passes nothing on while this is held.
	proxy.mu.Lock()
	Check(t, s.JetStream.DeleteKeyValue(t.Context(), "fleetfold_leases"))
	Must(s.Hub.Lease(t.Context(), eventlog.RoleBridge, "import"))(t).Release()
	proxy.mu.Unlock()
	<-old.Context().Done()
	expectError(t, context.Cause(old.Context()), eventlog.ErrLeaseLost)
}

func TestALostAnswerLosesNoLease(t *testing.T) {
	s := start(t)
	hub, proxy := behindProxy(t, s)
	proxy.cutBefore(t, toClient, `"seq":1`)
	lease := Must(hub.Lease(t.Context(), eventlog.RoleWorker, "worker"))(t)
	defer lease.Release()

	proxy.cutBefore(t, toClient, `"seq":2`)
	Eventually(t, "the lease is renewed after the cut", func() bool {
		Check(t, context.Cause(lease.Context()))
		_, err := s.Hub.Lease(t.Context(), eventlog.RoleWorker, "rival")
		expectHeld(t, err, "worker")
		held, _ := errors.AsType[*eventlog.HeldError](err)
		return held.Revision > 2
	})
}

func TestALostAnswerDoesNotSupersedeADurable(t *testing.T) {
	s := start(t)
	hub, proxy := behindProxy(t, s)
	accept := func(eventlog.Bookmark) error { return nil }
	at := func(sequence uint64) eventlog.Bookmark {
		return eventlog.Bookmark{Streams: map[events.Projection]eventlog.Cursor{events.ProjectionEviction: {Sequence: sequence}}}
	}
	first := Must(hub.ClaimDurable(t.Context(), "svc", accept))(t)
	proxy.cutBefore(t, toClient, `"seq":2`)
	Check(t, first.Save(t.Context(), at(7)))

	second := Must(s.Hub.ClaimDurable(t.Context(), "svc", accept))(t)
	expectError(t, first.Save(t.Context(), at(8)), eventlog.ErrSuperseded)
	if got := second.Bookmark().Streams[events.ProjectionEviction].Sequence; got != 7 {
		t.Errorf("the successor starts at %d, want 7", got)
	}
}
