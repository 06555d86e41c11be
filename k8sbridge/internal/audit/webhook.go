package audit

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

const (
	// maxBatches are read at once, which bounds the memory that they take.
	maxBatches = 4
	// batchTimeout is the API server's own for a webhook.
	batchTimeout = 30 * time.Second
)

// A Webhook takes an API server's audit events. It acknowledges a batch only once its requests are stored.
type Webhook struct {
	token [sha256.Size]byte
	store func(context.Context, []events.Request) error
	log   *slog.Logger
	turns chan struct{}
}

// NewWebhook returns one that asks for a bearer token, and so admits nobody if that is empty.
func NewWebhook(token string, store func(context.Context, []events.Request) error, log *slog.Logger) *Webhook {
	w := &Webhook{store: store, log: log, turns: make(chan struct{}, maxBatches)}
	if token != "" {
		w.token = sha256.Sum256([]byte("Bearer " + token))
	}
	return w
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Digests hide the token's length too.
	given := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	switch {
	case subtle.ConstantTimeCompare(given[:], h.token[:]) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "give the audit token as a bearer token", http.StatusUnauthorized)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "post audit events here", http.StatusMethodNotAllowed)
	case r.ContentLength > MaxSize:
		h.refuse(w, http.StatusRequestEntityTooLarge, ErrTooLarge)
	default:
		select {
		case h.turns <- struct{}{}:
			defer func() { <-h.turns }()
			h.take(w, r)
		default:
			retryLater(w, http.StatusTooManyRequests, "too many batches at once")
		}
	}
}

func (h *Webhook) take(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), batchTimeout)
	defer cancel()
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(batchTimeout)) // Only a test's writer cannot.
	var batch Batch
	err := batch.Read(http.MaxBytesReader(w, r.Body, MaxSize))
	if _, large := errors.AsType[*http.MaxBytesError](err); large || errors.Is(err, ErrTooLarge) {
		h.refuse(w, http.StatusRequestEntityTooLarge, ErrTooLarge)
	} else if err != nil {
		h.refuse(w, http.StatusBadRequest, err)
	} else if err := h.store(ctx, batch.Requests); err != nil {
		retryLater(w, http.StatusServiceUnavailable, "this bridge is not recording")
	}
}

func (h *Webhook) refuse(w http.ResponseWriter, status int, cause error) {
	h.log.Warn("a batch of audit events was refused, so some changes may have no author", "cause", cause)
	http.Error(w, "the batch is refused: "+cause.Error(), status)
}

// retryLater ends the connection, so that the next try may reach the bridge that is recording.
func retryLater(w http.ResponseWriter, status int, cause string) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, cause, status)
}
