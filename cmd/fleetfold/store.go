package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/damage"
	"github.com/fleetfold/fleetfold/internal/edge/archives"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

const (
	defaultData = "fleetfold-data"
	// defaultStreamCap applies to the embedded server, which has no limit of its own.
	defaultStreamCap = 64 << 30
)

// storeFlags say where the log is.
type storeFlags struct {
	data, listen, hub string
	subscribeOnly     bool
	external          natsFlags
	options           eventlog.Options
	// reads is set for a command that only reads, and writes for one that may create the store.
	reads, writes bool
	archive       string
	// segments, unless nil, is where a sealed log's are now.
	segments eventlog.Archive
}

// add gives a command the flags for reading a store, or an archive in its place.
func (f *storeFlags) add(cmd *cobra.Command) {
	f.addStore(cmd)
	f.reads = true
	cmd.Flags().StringVar(&f.archive, "archive", "", "read this archive `file` in place of a store")
}

// addStore gives a command the flags for a store that exists.
func (f *storeFlags) addStore(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.data, "data", defaultData, "`folder` of the embedded store")
	_ = cmd.MarkFlagDirname("data") // The flag exists.
	f.hub = events.DefaultHub
	checkedFlag(cmd, &f.hub, "hub", "name", "name of the hub in the store", events.CheckHub)
	f.external.add(cmd)
	archiveFlag(cmd, &f.segments, "segments", "where a sealed log's segments are, if not where it sealed them to")
}

// addWriting gives a command the flags for a store that it may create.
func (f *storeFlags) addWriting(cmd *cobra.Command) {
	f.addStore(cmd)
	f.writes = true
	checkedFlag(cmd, &f.listen, "nats-listen", "HOST:PORT", "loopback address at which the embedded server asks for no password (default a private one)", embedded.CheckListen)
	cmd.Flags().BoolVar(&f.subscribeOnly, "nats-subscribe-only", false, "let clients of --nats-listen follow decisions, and do nothing else")
	cmd.Flags().IntVar(&f.options.Replicas, "replicas", 1, "copies of each new stream in a JetStream cluster")
	sizeFlag(cmd, &f.options.MaxStreamBytes, "max-stream-bytes", "cap of each stream before compression (default 64Gi embedded, none with --nats)")
}

// A store is an open connection to a log's server.
type store struct {
	*eventlog.Store
	conn *nats.Conn
	// hub is the one that --hub names.
	hub *eventlog.Hub
	// folder is nil for an external server.
	folder *embedded.Folder
	// place names the folder or the server in messages.
	place string
	// throwaway is the temporary folder into which an archive was restored, or a read-only folder mirrored.
	throwaway string
	// data is the folder that the server runs on, unless that holds an archive.
	data string
	// writes is set for a command that records or decides, whose own checks come before each write.
	writes bool
}

func (f *storeFlags) isArchive(cmd *cobra.Command) bool {
	return f.archive != "" && !typed(cmd, "data") && !typed(cmd, "nats")
}

func (f *storeFlags) isExternal(cmd *cobra.Command) bool {
	return f.external.url != "" && !typed(cmd, "data") && !f.isArchive(cmd)
}

func (f *storeFlags) checkOnePlace(cmd *cobra.Command) error {
	if typed(cmd, "data") && typed(cmd, "nats") {
		return usagef("give --data or --nats, not both")
	}
	if f.archive != "" && typed(cmd, "archive") && !f.isArchive(cmd) {
		return usagef("--archive is read in place of a store, so give neither --data nor --nats with it")
	}
	if f.subscribeOnly && typed(cmd, "nats-subscribe-only") && (f.listen == "" || f.isExternal(cmd)) {
		return usagef("--nats-subscribe-only is for the embedded server, and needs --nats-listen")
	}
	return nil
}

func (f *storeFlags) open(cmd *cobra.Command, logger *slog.Logger) (*store, error) {
	if err := f.checkOnePlace(cmd); err != nil {
		return nil, err
	}
	s, options := &store{writes: f.writes}, f.options
	options.Archives = &archives.Recorded{Moved: f.segments}
	var err error
	if f.isArchive(cmd) {
		s.place, err = f.archive, openThrowaway(cmd.Context(), s, logger, func(string) error { return nil })
	} else if f.isExternal(cmd) {
		s.place, options.Domain = f.external.redactedURL(), f.external.domain
		s.conn, err = f.external.connect(logger)
	} else {
		options.MaxStreamBytes = cmp.Or(options.MaxStreamBytes, defaultStreamCap)
		err = f.openFolder(cmd.Context(), s, logger)
	}
	if err == nil {
		err = s.attach(f.hub, options)
	}
	if err == nil && f.isArchive(cmd) {
		err = fillThrowaway(cmd, s, f.archive)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// attach opens a hub through the store's folder or connection.
func (s *store) attach(hub string, options eventlog.Options) (err error) {
	if s.folder != nil {
		s.conn = s.folder.Conn()
	}
	if s.Store, err = eventlog.Open(s.conn, options); err == nil {
		s.hub, err = s.Hub(hub)
	}
	return err
}

func (f *storeFlags) openFolder(ctx context.Context, s *store, logger *slog.Logger) (err error) {
	if !f.writes && !embedded.Exists(f.data) {
		return fmt.Errorf("there is no store in %s: name one with --data or --nats, or make one with up, import or demo", f.data)
	}
	if embedded.Exists(f.data) && embedded.ReadOnly(f.data) {
		if !f.reads {
			return fmt.Errorf("data folder %s is read-only, and this command writes", f.data)
		}
		err = openThrowaway(ctx, s, logger, func(mirror string) error { return embedded.Mirror(f.data, mirror) })
		s.place, s.data = f.data, s.throwaway
		return err
	}
	if s.folder, err = embedded.Open(ctx, embedded.Options{Dir: f.data, Listen: f.listen, SubscribeOnly: f.subscribeOnly, Logger: logger}); err != nil {
		return err
	}
	s.place, s.data = f.data, f.data
	switch at := s.folder.Endpoint(); {
	case s.folder.Serving():
	case f.listen != "":
		logger.Warn("another process serves the data folder, so --nats-listen applies only once it has gone", "nats", at.URL(), "access", at.Access)
	case f.writes && at.Access == embedded.Unrestricted:
		logger.Warn("another process serves the data folder, and lets any user of this machine read, change or erase the store", "nats", at.URL())
	}
	return nil
}

// indexDir returns the folder for the hubs' indexes, or nothing for an external server or an archive.
func (s *store) indexDir() string {
	if s.data == "" {
		return ""
	}
	return filepath.Join(s.data, embedded.IndexFolder)
}

// logOpen says where subscribers connect. Only status shows the password.
func (s *store) logOpen(logger *slog.Logger) {
	if s.folder == nil {
		logger.Info("the store is open", "nats", s.place)
		return
	}
	at := s.folder.Endpoint()
	logger.Info("the store is open", "nats", at.URL(), "access", at.Access)
}

// ownerURL returns where the subscribers of the folder's owner connect, or nothing if the server ends with this process.
func (s *store) ownerURL() (string, embedded.Access) {
	switch {
	case s.folder == nil:
		return s.place, ""
	case s.folder.Serving():
		return "", ""
	}
	at := s.folder.Endpoint()
	return at.OwnerURL(), at.Access
}

func (s *store) close() {
	if s.folder != nil {
		s.folder.Close()
	} else if s.conn != nil {
		s.conn.Close()
	}
	if s.throwaway != "" {
		_ = os.RemoveAll(s.throwaway) // It is in the system's temporary folder.
	}
}

// withLog opens the hub's log for the length of a call.
func (f *storeFlags) withLog(cmd *cobra.Command, use func(*eventlog.Log) error) error {
	return f.withStore(cmd, func(_ *store, log *eventlog.Log) error { return use(log) })
}

// withStore is withLog for a call that needs the store too.
func (f *storeFlags) withStore(cmd *cobra.Command, use func(*store, *eventlog.Log) error) error {
	s, err := f.open(cmd, warnings(cmd))
	if err != nil {
		return err
	}
	defer s.close()
	log, err := s.log(cmd, s.hub)
	if err != nil {
		return err
	}
	return use(s, log)
}

func (s *store) log(cmd *cobra.Command, hub *eventlog.Hub) (*eventlog.Log, error) {
	log, err := hub.Log(cmd.Context())
	if err == nil && !s.writes {
		err = damage.CheckHead(cmd.Context(), log)
	}
	if !errors.Is(err, eventlog.ErrNoLog) {
		return log, err
	}
	if others, _ := s.Hubs(cmd.Context()); len(others) > 0 {
		return nil, fmt.Errorf("%w in %s, which has the hubs %s: choose one with --hub", err, s.place, strings.Join(others, ", "))
	}
	return nil, fmt.Errorf("%w in %s", err, s.place)
}
