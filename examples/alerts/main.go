// Alerts is a small subscribing service. It prints the open warnings, policy violations and blocked
// evictions, and then a line whenever one appears, changes or clears. When it is started
// again, it goes on where it stopped.
//
//	go run ./examples/alerts -nats nats://127.0.0.1:4222
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/subscribe"
)

func main() {
	url := flag.String("nats", "", "the NATS server's `URL` (default $FLEETFOLD_NATS, or "+nats.DefaultURL+")")
	hub := flag.String("hub", events.DefaultHub, "the hub's `name`")
	listen := flag.String("listen", "", "a `HOST:PORT` on which to answer readiness probes")
	flag.Parse()

	ready := new(readiness)
	if *listen != "" {
		go ready.serve(*listen)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, cmp.Or(*url, os.Getenv("FLEETFOLD_NATS"), nats.DefaultURL), *hub, os.Stdout, ready)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "alerts:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, url, hub string, out io.Writer, ready *readiness) error {
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()

	replicas, _ := strconv.Atoi(os.Getenv("FLEETFOLD_REPLICAS")) // Unset, it means one.
	subscriber, err := subscribe.New(conn, subscribe.Options{
		Hub:      hub,
		Filter:   subscribe.Filter{Entities: []events.Entity{events.EntityWarning, events.EntityPolicyCluster, events.EntityEviction}},
		Durable:  "alerts",
		Replicas: replicas,
		Logger:   slog.Default(),
		CaughtUp: func(context.Context, subscribe.Position) error {
			ready.conn.Store(conn)
			_, err := fmt.Fprintln(out, "up to date")
			return err
		},
	})
	if err != nil {
		return err
	}
	for {
		err := subscriber.Run(ctx, func(_ context.Context, d subscribe.Delivery) error { return alert(out, d) })
		if !errors.Is(err, subscribe.ErrPositionGone) {
			return err
		}
		slog.Warn("starting again from the present state", "reason", err)
		if err := subscriber.Forget(ctx); err != nil {
			return err
		}
	}
}

// alert quotes what it prints, since names and messages are the hub's text.
func alert(out io.Writer, d subscribe.Delivery) (err error) {
	change := d.Change
	was, is := alarming(change.Entity, change.PreviousState), alarming(change.Entity, change.State)
	switch {
	case is:
		_, err = fmt.Fprintf(out, "%s %q: %q\n", change.State, change.Key, change.Value.Detail())
	case was && !d.Present:
		_, err = fmt.Fprintf(out, "Cleared %q\n", change.Key)
	}
	return err
}

func alarming(entity events.Entity, state string) bool {
	return entity == events.EntityWarning && state != "" || state == string(events.NonCompliant) || state == string(events.Blocked)
}
