package record

import "github.com/fleetfold/fleetfold/eventlog"

const CheckpointEvery = checkpointEvery

var CheckpointFormat, ReadCheckpoint = checkpointFormat, readCheckpoint

func (r *State) Checkpointed() *uint64 { return &r.checkpointed }

func (r *State) Records() eventlog.Lines { return r.records() }
