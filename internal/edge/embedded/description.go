package embedded

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

func (s stream) sumOf(description []byte) string {
	checksum := newChecksum(s.name)
	_, _ = checksum.Write(description) // A hash takes anything.
	return hex.EncodeToString(checksum.Sum(nil))
}

func (s stream) describe(description []byte) error {
	if err := replaceFile(s.path(server.JetStreamMetaFile), description); err != nil {
		return err
	}
	return replaceFile(s.path(server.JetStreamMetaFileSum), []byte(s.sumOf(description)))
}

// mendDescription makes a stream's description and its checksum agree. Otherwise the server passes over the
// stream without a word, and all that a stream of that name then takes vanishes with the next restart.
func (s stream) mendDescription(logger *slog.Logger) error {
	description, descriptionErr := os.ReadFile(s.path(server.JetStreamMetaFile))
	sum, sumErr := os.ReadFile(s.path(server.JetStreamMetaFileSum))
	if err := errors.Join(ignoreAbsence(descriptionErr), ignoreAbsence(sumErr)); err != nil || s.sumOf(description) == string(sum) {
		return err
	}
	mended, how := s.original(description, string(sum)), "it is mended"
	if len(sum) == 0 && s.empty() {
		// Its creation was interrupted.
		if mended == nil {
			return ignoreAbsence(os.Remove(s.path(server.JetStreamMetaFile)))
		}
		return s.describe(mended)
	}
	if mended == nil {
		mended, how = s.standardDescription(), "it is written anew, with no cap on the stream's size"
	}
	if mended == nil {
		logger.Warn("the description (meta.inf or meta.sum) of a stream that is not fleetfold's is damaged, so the stream is left out", "stream", s.name)
		return nil
	}
	for name, content := range map[string][]byte{server.JetStreamMetaFile: description, server.JetStreamMetaFileSum: sum} {
		if _, err := s.setAside(name, content); err != nil {
			return err
		}
	}
	logger.Warn("a stream's description (meta.inf or meta.sum) was damaged or missing; "+how, "stream", s.name)
	return s.describe(mended)
}

// original returns the description that was written, if the damage is slight enough to be sure of it.
func (s stream) original(description []byte, sum string) []byte {
	flipped := slices.Clone(description)
	for bit := range 8 * len(flipped) {
		flipped[bit/8] ^= 1 << (bit % 8)
		if s.sumOf(flipped) == sum {
			return flipped
		}
		flipped[bit/8] ^= 1 << (bit % 8)
	}
	want, wrong := s.sumOf(description), 0
	for i := range min(len(sum), len(want)) {
		if sum[i] != want[i] {
			wrong++
		}
	}
	var info server.FileStreamInfo
	if wrong > 1 || json.Unmarshal(description, &info) != nil || info.Name != s.name {
		return nil
	}
	return description
}

// standardDescription follows from the stream's name, and has no limit that could drop a message. It is
// nil for a stream that is not ours.
func (s stream) standardDescription() []byte {
	config := server.StreamConfig{
		Name: s.name, Storage: server.FileStorage, Replicas: 1, Discard: server.DiscardNew, Duplicates: 100 * time.Millisecond,
		MaxConsumers: -1, MaxMsgs: -1, MaxBytes: -1, MaxMsgsPer: -1, MaxMsgSize: -1,
	}
	hub, part := streams.Split(s.name)
	switch kind, bucket, _ := strings.Cut(s.name, "_"); {
	case hub != "":
		config.Subjects = []string{events.DecisionPrefix(hub) + part + ".>"}
		if s.holdsFacts() {
			config.Subjects = []string{events.FactPrefix(hub) + ">"}
		}
		config.Compression, config.DenyDelete, config.AllowAtomicPublish = server.S2Compression, true, true
	case s.name == streams.Receivers:
		config.Subjects, config.DenyDelete, config.AllowAtomicPublish = []string{streams.ReceiverSubjects}, true, true
	case !strings.HasPrefix(bucket, "fleetfold_"):
		return nil
	case kind == "OBJ":
		config.Subjects, config.AllowRollup, config.AllowDirect = []string{"$O." + bucket + ".C.>", "$O." + bucket + ".M.>"}, true, true
	case kind == "KV":
		config.Subjects, config.AllowRollup, config.AllowDirect = []string{"$KV." + bucket + ".>"}, true, true
		config.MaxMsgsPer, config.DenyDelete = 1, true
	default:
		return nil
	}
	description, _ := json.Marshal(server.FileStreamInfo{Created: time.Now().UTC(), StreamConfig: config}) // Every value is valid.
	return description
}

// markReached changes the sequence that a fact stream's description says it has reached, where 0 is none. There
// every client of the server finds it, and refuses a log that ends sooner.
func (s stream) markReached(change func(marked uint64) uint64) error {
	description, err := os.ReadFile(s.path(server.JetStreamMetaFile))
	if errors.Is(err, os.ErrNotExist) {
		description, err = s.standardDescription(), nil
	}
	var info server.FileStreamInfo
	if err == nil {
		err = json.Unmarshal(description, &info)
	}
	if err != nil {
		return fmt.Errorf("read the description of stream %s: %w", s.name, err)
	}
	marked, _ := strconv.ParseUint(info.Metadata[streams.ReachedKey], 10, 64) // Most have no mark.
	reached := change(marked)
	if reached == marked {
		return nil
	}
	if info.Metadata == nil {
		info.Metadata = map[string]string{}
	}
	info.Metadata[streams.ReachedKey] = strconv.FormatUint(reached, 10)
	if description, err = json.Marshal(info); err != nil {
		return err
	}
	return s.describe(description)
}
