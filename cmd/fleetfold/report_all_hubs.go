package main

import (
	"context"
	"io"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

var sheetsWriters = map[format]func(render.Sheets, io.Writer) error{
	formatTable: render.Sheets.Table, formatCSV: render.Sheets.CSV, formatHTML: render.Sheets.HTML,
}

func (kind reportKind[R]) printOfAllHubs(a allHubs, options report.Options, provenance bool, output format) error {
	question := hubsQuestion{about: options.To, projections: []events.Projection{kind.reads}, timeout: reportTimeout}
	if options.To.IsHead() {
		// Were each range to end with its own log, a hub that has fallen silent would seem observed throughout.
		options.To = a.newestFact()
	}
	from, _ := options.From.Time()
	if to, isTime := options.To.Time(); isTime && from.After(to) {
		return usagef("%w: it starts at %s, after its end at %s", replay.ErrBadRange, options.From, options.To)
	}
	answer, err := gather(a, question, func(ctx context.Context, past *query.Past, _ *hubs.Coverage) (R, error) {
		return kind.build(ctx, past.Log, options)
	})
	if err != nil {
		return err
	}
	if !answered(answer) && (output == formatCSV || output == formatHTML) {
		return finishAll(a.cmd, answer.Coverage(), false)
	}
	return printAll(a.cmd, output, answer, func() error {
		return sheetsWriters[output](render.JoinSheets(hubs.Map(answer, func(result R) render.Sheet {
			sheet := kind.layOut(result)
			sheet.Provenance = provenance
			return sheet
		})), a.cmd.OutOrStdout())
	})
}

// newestFact returns the time of the last fact of any hub, or the head if none can be read.
func (a allHubs) newestFact() (newest replay.Point) {
	ends := hubs.Gather(a.names, func(part *hubs.Part[time.Time]) error {
		_, head, err := hubs.Open(a.cmd.Context(), a.Store, part.Hub)
		part.Answer = &head.Time
		return err
	})
	for _, end := range ends.Hubs {
		if known, _ := newest.Time(); end.Answer != nil && end.Answer.After(known) {
			newest = replay.AtTime(*end.Answer)
		}
	}
	return newest
}
