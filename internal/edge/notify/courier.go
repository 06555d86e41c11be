package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	requestTimeout = 15 * time.Second
	maxRetryAfter  = 24 * time.Hour
	// maxAnswer is how much of an answer is read, so that its connection can be used again.
	maxAnswer = 64 << 10
)

// A protocol is how one sort of receiver is spoken to.
type protocol interface {
	// request encodes as many notifications as the courier's perRequest allows.
	request(batch []Notification, now time.Time) (body []byte, header http.Header, err error)
}

// A courier carries notifications to one receiver. All the receiver's lanes share it.
type courier struct {
	*Receiver
	protocol
	page                 string
	address              *url.URL
	client               *http.Client
	perRequest, parallel int
	// repeatEvery is 0 for a receiver that forgets nothing.
	repeatEvery time.Duration

	mu sync.Mutex
	// notBefore is what Retry-After has asked for, and gone the error of an answer 410.
	notBefore time.Time
	gone      error
	// skew is at most how far the receiver's clock is ahead of ours.
	skew time.Duration
}

// courier reads a receiver's secrets.
func (c *Config) courier(r *Receiver) (*courier, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxParallel
	carrier := &courier{Receiver: r, page: c.Page, client: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		// A redirect would hand the body to another host, or turn the request into a GET whose success hides the loss.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	setUp := carrier.toAlertmanager
	if r.Webhook != nil {
		setUp = carrier.toWebhook
	}
	if err := setUp(c); err != nil {
		return nil, fmt.Errorf("receiver %q: %w", r.Name, err)
	}
	return carrier, nil
}

// attempt sends each notification at most once, and stops at the first failure. It returns those that were not taken.
func (c *courier) attempt(ctx context.Context, all []Notification) (left []Notification, _ error) {
	runs := c.runs(all)
	var group errgroup.Group
	group.SetLimit(c.parallel)
	var failed atomic.Bool
	refused := make([]bool, len(runs))
	for i := range runs {
		group.Go(func() error {
			for len(runs[i]) > 0 && !failed.Load() {
				batch := runs[i][:min(len(runs[i]), c.perRequest)]
				if err := c.post(ctx, batch); err != nil {
					refused[i] = true
					failed.Store(true)
					return err
				}
				runs[i] = runs[i][len(batch):]
			}
			return nil
		})
	}
	err := group.Wait()
	// What was refused goes last, so that one which always is keeps none of the others back.
	var last []Notification
	for i, run := range runs {
		if refused[i] {
			last = append(last, run...)
		} else {
			left = append(left, run...)
		}
	}
	return append(left, last...), err
}

// runs splits notifications into series that may overtake each other.
func (c *courier) runs(all []Notification) (runs [][]Notification) {
	if c.perRequest > 1 {
		return [][]Notification{all}
	}
	places := map[Subject]int{}
	for _, n := range all {
		if _, known := places[n.Subject]; !known {
			places[n.Subject], runs = len(runs), append(runs, nil)
		}
		runs[places[n.Subject]] = append(runs[places[n.Subject]], n)
	}
	return runs
}

// post names only the host in an error, since the rest of an address, or an answer that repeats it, may be a secret.
func (c *courier) post(ctx context.Context, batch []Notification) error {
	c.mu.Lock()
	pause, gone := time.Until(c.notBefore), c.gone
	c.mu.Unlock()
	if gone != nil {
		return gone
	}
	if pause > 0 {
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
	batch = slices.Clone(batch)
	for i, n := range batch {
		batch[i] = n.completed(c.page)
	}
	body, header, err := c.request(batch, time.Now())
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the url is not valid")
	}
	request.Header = header
	header.Set("User-Agent", "fleetfold")
	response, err := c.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s cannot be reached: %w", c.address.Host, withoutAddresses(err))
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // The status says all that counts.
	return c.heed(response)
}

// withoutAddresses passes on only errors that are known to repeat nothing of the URL or the answer. It also drops the
// local port, which would make each failure look new.
func withoutAddresses(err error) error {
	if failed, is := errors.AsType[*net.OpError](err); is {
		return failed.Err
	}
	if failed, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return failed
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return http.ErrSchemeMismatch
	case os.IsTimeout(err):
		return errors.New("it does not answer in time")
	}
	return errors.New("it hangs up, or its answer is not valid HTTP")
}

func (c *courier) heed(response *http.Response) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, status := time.Now(), response.StatusCode
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.skew = date.Sub(now)
	}
	if status/100 == 2 {
		return nil
	}
	err := fmt.Errorf("%s answers %d %s", c.address.Host, status, http.StatusText(status))
	if status == http.StatusGone {
		c.gone = fmt.Errorf("%w, so nothing is sent to it until the notifier is started again", err)
		return c.gone
	}
	if until := now.Add(retryAfter(response.Header.Get("Retry-After"), now.Add(c.skew))); until.After(c.notBefore) {
		c.notBefore = until
	}
	if status/100 == 3 {
		return fmt.Errorf("%w, and no redirect is followed", err)
	}
	return err
}

// retryAfter reads a number of seconds, or a date by the receiver's clock.
func retryAfter(text string, now time.Time) time.Duration {
	if date, err := http.ParseTime(text); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(text, 10, 31) // It gives 0 for any other text, and its limit for a larger number.
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

// Test sends a receiver one message that says it is a test.
func (c *Config) Test(ctx context.Context, r *Receiver, hub string) error {
	carrier, err := c.courier(r)
	if err != nil {
		return err
	}
	defer carrier.client.CloseIdleConnections()
	if err := carrier.post(ctx, []Notification{testNotification(hub, time.Now().UTC())}); err != nil {
		return fmt.Errorf("receiver %q: %w", r.Name, err)
	}
	return nil
}
