package main

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/index"
)

// withRoom is withStore for a job that frees room, and has to write a base before it can. In a full store the caches make way for that.
func (f *storeFlags) withRoom(cmd *cobra.Command, job func(*store, *eventlog.Log) error) error {
	return f.withStore(cmd, func(s *store, log *eventlog.Log) error {
		// Only an attempt shows whether an external server has room.
		if s.folder == nil || s.folder.HasRoom() {
			if err := job(s, log); !errors.Is(err, eventlog.ErrFull) {
				return err
			}
		}
		if err := dropCaches(cmd, s); err != nil {
			return err
		}
		return job(s, log)
	})
}

func dropCaches(cmd *cobra.Command, s *store) error {
	note(cmd, "The store is short of room, so its snapshots and indexes are deleted first. They are only caches, and are made again.")
	names, err := s.Hubs(cmd.Context())
	for _, name := range names {
		var hub *eventlog.Hub
		if hub, err = s.Hub(name); err == nil {
			err = hub.DropCaches(cmd.Context())
		}
		if err == nil && s.indexDir() != "" {
			err = index.Remove(filepath.Join(s.indexDir(), name))
		}
		// A process that has an index removes it by itself when it cannot write to it.
		if errors.Is(err, index.ErrInUse) {
			err = nil
		}
		if err != nil {
			break
		}
	}
	return err
}
