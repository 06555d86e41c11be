package apiserver

import (
	"errors"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

// maxRetryAfter keeps one absurd answer from stopping the recording for good.
const maxRetryAfter = 10 * time.Minute

// ErrThrottled means that a request gave up while it was held back.
var ErrThrottled = errors.New("the hub has asked the bridge to wait")

// A throttle holds requests back for as long as the last Retry-After for their path asks, whoever
// sends them. Other paths go on, since a server also answers so while one kind's cache is filling.
type throttle struct {
	next http.RoundTripper

	mu    sync.Mutex
	until map[string]time.Time
}

func newThrottle(next http.RoundTripper) *throttle {
	return &throttle{next: next, until: map[string]time.Time{}}
}

// RoundTrip implements [http.RoundTripper].
func (t *throttle) RoundTrip(request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	left := time.Until(t.until[request.URL.Path])
	t.mu.Unlock()
	if left > 0 && wait.For(request.Context(), left) != nil {
		return nil, ErrThrottled
	}
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		t.hold(request.URL.Path, retryAfter(response.Header))
	}
	return response, err
}

func (t *throttle) hold(path string, delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.until, func(_ string, until time.Time) bool { return until.Before(now) })
	if until := now.Add(delay); until.After(t.until[path]) {
		t.until[path] = until
	}
}

// retryAfter reads both forms of the header. A date is on the server's clock.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.Atoi(value); err == nil {
		return SecondsToWait(seconds)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(until.Sub(now), maxRetryAfter)
}

// SecondsToWait bounds a delay that the hub asks for.
func SecondsToWait(seconds int) time.Duration {
	return time.Duration(min(max(seconds, 0), int(maxRetryAfter/time.Second))) * time.Second
}
