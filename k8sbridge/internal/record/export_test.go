package record

import "github.com/fleetfold/fleetfold/internal/core/codec"

const CheckpointEvery = checkpointEvery

var CheckpointFormat, ReadCheckpoint = checkpointFormat, readCheckpoint

func (r *State) Checkpointed() *uint64 { return &r.checkpointed }

func (r *State) Records() []*codec.Encoder { return r.records() }
