package eventlog

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrDenied means that the NATS user lacks a permission. The error names the subject.
var ErrDenied = errors.New("the NATS user lacks a permission")

// The server does not answer a request that it refuses. It reports the refusal to the connection as
// a whole, whose error handler belongs to the caller, so a request that waits looks at the
// connection's last error.
//
// deniedTries is how many tries in a row must meet a refusal, since one may be another call's.
const deniedTries = 3

func denialSince(conn *nats.Conn, before error) error {
	// The subscription to all replies is made only once, so its refusal is never out of date.
	inbox := conn.NewRespInbox()
	if err := denialOf(conn, inbox[:strings.LastIndexByte(inbox, '.')]); err != nil {
		return err
	}
	//nolint:errorlint // Each refusal is a new value.
	if last := conn.LastError(); errors.Is(last, nats.ErrPermissionViolation) && last != before {
		// The caller may use the connection for subjects of its own.
		return denialOf(conn, `"$JS.`, `"$KV.fleetfold_`, `"$O.fleetfold_`, `"fleetfold.`)
	}
	return nil
}

// denialOf returns the connection's last error, if that is a refusal which holds one of some texts.
func denialOf(conn *nats.Conn, texts ...string) error {
	last := conn.LastError()
	for _, text := range texts {
		if errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), text) {
			return fmt.Errorf("%w (%s)", ErrDenied, strings.TrimPrefix(last.Error(), nats.ErrPermissionViolation.Error()+": "))
		}
	}
	return nil
}

// asDenied recognises the refusal of a subscribe-only embedded server, which does answer. JetStream's own errors have a code besides.
func asDenied(err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.Code == http.StatusForbidden && api.ErrorCode == 0 {
		return fmt.Errorf("%w (%s)", ErrDenied, api.Description)
	}
	return err
}

// denials counts the tries in a row that met a refusal.
type denials int

// final reports whether the refusals are surely the call's own.
func (d *denials) final(err error) bool {
	*d++
	if !errors.Is(err, ErrDenied) {
		*d = 0
	}
	return *d >= deniedTries
}
