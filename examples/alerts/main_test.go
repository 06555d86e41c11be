package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func TestPrintsAViolationAndItsEnd(t *testing.T) {
	server := logtest.Start(t)
	key := events.Key{Entity: events.EntityPolicyCluster, Namespace: "policies", Name: "tls", Cluster: "east"}
	violated := &events.PolicyCluster{Compliant: events.NonCompliant, Message: "no\ncertificate"}
	origin := events.Origin{Projection: events.ProjectionCompliance, Epoch: events.Epoch(1, 0), Fact: 2}
	mended := events.Key{Entity: events.EntityPolicyCluster, Name: "mended before the start"}
	server.Decide(t, origin, events.NewChange(mended, violated, &events.PolicyCluster{}), events.NewChange(key, nil, violated))

	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	ready := new(readiness)
	probe := func() int {
		answer := httptest.NewRecorder()
		ready.ServeHTTP(answer, nil)
		return answer.Code
	}
	if probe() == http.StatusOK {
		t.Error("it is ready before it has started")
	}
	go func() { w.CloseWithError(run(ctx, server.Folder.URL(), events.DefaultHub, w, ready)) }()
	lines := bufio.NewScanner(r)
	expect := func(want string) {
		t.Helper()
		lines.Scan()
		if lines.Text() != want || lines.Err() != nil {
			t.Fatalf("got %q and %v, want %q", lines.Text(), lines.Err(), want)
		}
	}
	expect(`NonCompliant "policy-cluster policies/tls on east": "no\ncertificate"`)
	expect("up to date")
	if probe() != http.StatusOK {
		t.Error("it is not ready once it has caught up")
	}
	origin.Fact++
	server.Decide(t, origin, events.NewChange(key, violated, &events.PolicyCluster{Compliant: events.Compliant}))
	expect(`Cleared "policy-cluster policies/tls on east"`)
	cancel()
	expect("")
}
