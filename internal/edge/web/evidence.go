package web

import (
	"context"
	"io"
	"net/http"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/evidence"
	"github.com/fleetfold/fleetfold/internal/signed"
)

type checkpoint struct {
	Note string          `json:"note" jsonschema_description:"The checkpoint with its signatures, which the server has not checked."`
	Head events.Position `json:"head" jsonschema_description:"The last fact that it vouches for."`
}

func (r *request) lastSigned(ctx context.Context) (signed.Published, error) {
	last, err := signed.Last(ctx, r.log)
	if err == nil && last.Note == "" {
		err = refuse(http.StatusNotFound, "hub %q has no signed checkpoint: give up or worker a --signing-key", r.log.Hub().Name())
	}
	return last, err
}

func (*Site) checkpoint(ctx context.Context, r *request) (checkpoint, error) {
	last, err := r.lastSigned(ctx)
	return checkpoint{last.Note, last.Head}, err
}

func (s *Site) evidence(ctx context.Context, r *request) (file, error) {
	last, err := r.lastSigned(ctx)
	if err == nil {
		err = evidence.CheckCovers(ctx, r.log, last.Head, r.to)
	}
	hub := r.log.Hub().Name()
	return file{name: "evidence-" + hub + ".zip", contentType: "application/zip", write: func(ctx context.Context, w io.Writer) error {
		if !s.bundling.TryAcquire(1) {
			return refuse(http.StatusServiceUnavailable, "the server is making another bundle")
		}
		defer s.bundling.Release(1)
		_, err := evidence.Maker{Logger: s.Logger}.Write(ctx, w, r.log, last, evidence.NewManifest(hub, r.complianceOptions()))
		return err
	}}, err
}
