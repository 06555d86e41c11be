package apiserver

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// refusal answers every request with a 429 and its headers.
type refusal http.Header

func (r refusal) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header(r), Body: http.NoBody}, nil
}

func timeRequest(ctx context.Context, through *throttle, path string) (time.Duration, error) {
	began := time.Now()
	response, err := through.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	if err == nil {
		err = response.Body.Close()
	}
	return time.Since(began), err
}

func TestRetryAfterHoldsItsPathBack(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Sun, 01 Mar 2026 12:00:30 GMT": 30 * time.Second,
		"99999999999999": maxRetryAfter, "Mon, 01 Mar 2027 12:00:00 GMT": maxRetryAfter,
		"": 0, "-3": 0, "soon": 0, "Sun, 01 Mar 2026 11:00:00 GMT": 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			through := newThrottle(refusal{"Retry-After": {value}, "Date": {time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).Format(http.TimeFormat)}})
			for _, step := range []struct {
				path string
				want time.Duration
			}{{"/a?watch=true", 0}, {"/b", 0}, {"/a?limit=1", want}} {
				if got, err := timeRequest(t.Context(), through, step.path); got != step.want || err != nil {
					t.Errorf("with Retry-After %q, %s waited %s and gave %v, want %s", value, step.path, got, err, step.want)
				}
			}
		})
	}
}

func TestARequestThatTimesOutWhileHeldSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		through := newThrottle(refusal{"Retry-After": {"120"}})
		ctx, cancel := context.WithTimeout(t.Context(), requestTimeout)
		defer cancel()
		_, _ = timeRequest(ctx, through, "/a")
		if waited, err := timeRequest(ctx, through, "/a"); waited != requestTimeout || !errors.Is(err, ErrThrottled) {
			t.Errorf("the request waited %s and gave %v", waited, err)
		}
	})
}
