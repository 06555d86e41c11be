// Package pasts finds the cheapest way to a hub's past: this process's index, that of the process which
// has it, or a scan.
package pasts

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/index/remote"
	"github.com/fleetfold/fleetfold/internal/query"
)

// Options say where the indexes are.
type Options struct {
	Conn *nats.Conn
	// Dir holds a folder for each hub. Without one, no index is kept.
	Dir    string
	Logger *slog.Logger
}

var errNoFolder = errors.New("there is no folder for it")

func (o Options) open(hub *eventlog.Hub, options index.Options) (*index.Index, error) {
	if o.Dir == "" {
		return nil, errNoFolder
	}
	options.Dir, options.Logger = filepath.Join(o.Dir, hub.Name()), o.Logger
	return index.Open(hub, options)
}

// A Command is the way of a process that asks one question.
type Command struct {
	Options
	Log *eventlog.Log
	// Progress is told how far an index of its own has got.
	Progress func(done, total uint64)

	own *index.Index
	// failures counts the ways that have let the command down.
	failures int
}

// Queries asks the process that has the index, or else brings one of its own up to date. If both fail it scans.
func (c *Command) Queries(ctx context.Context) (query.Queries, error) {
	if c.own == nil && c.failures < 2 {
		head, err := c.Log.Head(ctx)
		if err != nil {
			return nil, err
		}
		if client, err := remote.Open(ctx, c.Conn, c.Log.Hub().Name()); err == nil && client.Reach().Head.Sequence >= head.Sequence {
			return client, nil
		} else if err == nil {
			// Its index is far behind, and would pass an earlier fact off as the last.
			client.Close()
		}
		if c.own, err = c.open(c.Log.Hub(), index.Options{Progress: c.Progress}); err != nil && !errors.Is(err, index.ErrInUse) && !errors.Is(err, errNoFolder) {
			c.Logger.Warn("the streams are read in full, since no index can be kept", "error", err)
		}
	}
	for c.own != nil && c.failures < 2 {
		if queries, err := c.own.Update(ctx); !c.Retries(err) {
			return queries, err
		}
	}
	return query.Scan(ctx, c.Log)
}

// Retries reports whether an error is the index's own or a seal's, so that the next queries will do without what caused it.
func (c *Command) Retries(err error) bool {
	if !errors.Is(err, index.ErrUnusable) && !errors.Is(err, remote.ErrLost) && !query.Overtaken(err) || c.failures >= 2 {
		return false
	}
	c.failures++
	c.Logger.Warn("asking again", "cause", err)
	return true
}

// Discard has the index rebuilt, unless another process has it.
func (c *Command) Discard() {
	if c.own != nil {
		c.own.Discard()
	}
}

// Close gives the index up.
func (c *Command) Close() {
	if c.own != nil {
		_ = c.own.Close() // The lock also ends with the process.
	}
}
