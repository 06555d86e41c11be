package subscribe_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/subscribe"
)

// This service learns each placement's present phase, and then follows the changes.
func Example() {
	conn, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	subscriber, err := subscribe.New(conn, subscribe.Options{
		Filter: subscribe.Filter{Entities: []events.Entity{events.EntityPlacement}},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = subscriber.Run(context.Background(), func(_ context.Context, d subscribe.Delivery) error {
		if placement, ok := d.Change.Value.(*events.Placement); ok {
			fmt.Println(d.Change.Name, "is", placement.Phase)
		} else {
			fmt.Println(d.Change.Name, "is gone")
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}
