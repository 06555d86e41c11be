package eventlog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrCapRequired means that the account refuses a stream without a cap, and that [Options] give none.
var ErrCapRequired = errors.New("the NATS account has max_bytes_required: give --max-stream-bytes")

// The server's codes for what its settings forbid.
const (
	codeCapRequired   jetstream.ErrorCode = 10113
	codeBatchTooLarge jetstream.ErrorCode = 10199
	codeNoMemory      jetstream.ErrorCode = 10028
	// codeNoPeers is how a cluster says that no node has the storage.
	codeNoPeers jetstream.ErrorCode = 10005
)

// bucketCap is for an account that requires one. A bucket has one small value for each hub, role or durable subscriber.
const bucketCap = 16 << 20

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

// namingCap adds [ErrCapRequired] to an error that says so.
func namingCap(err error) error {
	if hasCode(err, codeCapRequired) {
		return fmt.Errorf("%w (%w)", ErrCapRequired, err)
	}
	return err
}
