package embedded

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync/atomic"
)

// serverLog passes on the server's errors, and keeps a fatal one in place of exiting. The server has no other
// way to tell its host of a failed write, or how far its start has come.
type serverLog struct {
	log         *slog.Logger
	password    string
	fatal       atomic.Pointer[string]
	progress    *recovery
	writeFailed func()
}

// aboutClient matches a line that begins with a connection's id. The rest can be that client's own words.
var aboutClient = regexp.MustCompile(`^\S+ - cid:\d+ `)

func (l *serverLog) text(format string, args []any) string {
	text := fmt.Sprintf(format, args...)
	if l.password == "" {
		return text
	}
	return strings.ReplaceAll(text, l.password, "[password]")
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(l.text(format, args)))
}

func (l *serverLog) Errorf(format string, args ...any) {
	text := l.text(format, args)
	// The first comes at each try to read a damaged block, and the second at each start while a stream that was cut
	// ends within a batch. The reader names what is missing. A client is told of its own faults.
	if strings.HasPrefix(text, "Received an error looking up message") ||
		strings.Contains(text, "Failed restoring partial batch") && strings.Contains(text, ": stat ") || aboutClient.MatchString(text) {
		l.log.Debug("embedded NATS server", "error", text)
		return
	}
	l.log.Warn("embedded NATS server", "error", text)
	if strings.Contains(strings.ToLower(text), "critical write error") {
		l.writeFailed()
	}
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.log.Debug("embedded NATS server", "warning", l.text(format, args))
}

func (l *serverLog) Noticef(format string, _ ...any) {
	if strings.HasPrefix(format, "  Restored %s messages for stream") {
		l.progress.advance()
	}
}

func (*serverLog) Debugf(string, ...any) {}
func (*serverLog) Tracef(string, ...any) {}
