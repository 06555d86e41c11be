package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // A container that holds only the binary has no zone files.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay"
)

func zoneFlag(cmd *cobra.Command, target **time.Location) {
	*target = time.UTC
	cmd.PersistentFlags().Var(&parsedFlag[*time.Location]{target, parseZone, "UTC", "ZONE"}, "tz",
		"the zone of times in tables, and of those typed without one: a name (Europe/Paris), Local or an offset (+05:30)")
}

func parseZone(text string) (*time.Location, error) {
	switch strings.ToLower(text) {
	case "utc":
		return time.UTC, nil
	case "local":
		return time.Local, nil
	}
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout, text); err == nil {
			_, east := t.Zone()
			return time.FixedZone(text, east), nil
		}
	}
	if zone, err := time.LoadLocation(text); err == nil {
		return zone, nil
	}
	return nil, errors.New("give an IANA zone (Europe/Paris), Local, UTC or an offset (+05:30)")
}

// A pointValue is a flag that is read once all are known, since --tz may follow it.
type pointValue struct {
	text, typeName string
	store          func(replay.Point) error
}

func (v *pointValue) String() string { return v.text }
func (v *pointValue) Type() string   { return v.typeName }

// Set checks the form alone, which is the same in every zone.
func (v *pointValue) Set(text string) error {
	point, err := replay.ParsePoint(text, time.Now())
	if err != nil {
		return err
	}
	v.text = text
	return v.store(point)
}

func pointFlag(cmd *cobra.Command, target *replay.Point, name, usage string) {
	cmd.Flags().Var(&pointValue{typeName: "P", store: func(point replay.Point) error {
		*target = point
		return nil
	}}, name, usage)
}

// timeFlag adds a flag that takes any point that is a time.
func timeFlag(cmd *cobra.Command, target *time.Time, name, usage string) {
	cmd.Flags().Var(&pointValue{typeName: "TIME", store: func(point replay.Point) error {
		t, isTime := point.Time()
		if !isTime {
			return errors.New("give a time (14:02, 2030-01-31 12:00, 2030-01-31T12:00:00Z), a date (2030-01-31) or an age (2h, 1w)")
		}
		*target = t
		return nil
	}}, name, usage)
}

// applyZone makes a zone that of the command's tables and of its points.
func applyZone(cmd *cobra.Command, zone *time.Location) (err error) {
	render.SetZone(zone)
	now := time.Now()
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value, isPoint := flag.Value.(*pointValue)
		if !isPoint || err != nil {
			return
		}
		var point replay.Point
		point, err = parsePoint(cmd, value.text, now)
		if err == nil {
			err = value.store(point)
		}
		if err != nil {
			err = fmt.Errorf("--%s: %w", flag.Name, err)
		}
	})
	return err
}

var timeOfDay = regexp.MustCompile(`^\d\d?:`)

// parsePoint reads a point in the zone of --tz, and says so if a time of day is not today's.
func parsePoint(cmd *cobra.Command, text string, now time.Time) (replay.Point, error) {
	zone := render.Zone()
	point, err := replay.ParsePointIn(text, now, zone)
	t, _ := point.Time()
	if err == nil && timeOfDay.MatchString(text) && t.In(zone).YearDay() != now.In(zone).YearDay() {
		note(cmd, "%s is taken to be its last occurrence, %s.", text, render.Time(t))
	}
	return point, err
}
