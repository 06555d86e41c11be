package notify

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/fleetfold/fleetfold/events"
)

// Standard Webhooks gives a secret this prefix, and at least this many bytes.
const (
	secretPrefix   = "whsec_"
	minSecretBytes = 24
)

// A webhook is the protocol of one. It has a signer, a template or both.
type webhook struct {
	signer *standardwebhooks.Webhook
	body   *bodyTemplate
}

func (c *courier) toWebhook(config *Config) (err error) {
	w := &webhook{body: c.Webhook.body}
	c.protocol, c.perRequest, c.parallel = w, 1, cmp.Or(c.Webhook.Parallel, defaultParallel)
	if c.address, err = config.readAddress(c.Webhook.URL); err != nil {
		return err
	}
	secret, err := config.read(c.Webhook.Secret)
	if secret == "" {
		return err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) < minSecretBytes {
		return errors.New(`the secret must be 24 or more bytes in base64, as "openssl rand -base64 32" prints them, with or without ` + secretPrefix)
	}
	w.signer, err = standardwebhooks.NewWebhookRaw(key)
	return err
}

// A cloudEvent is in structured mode, since the signature covers no header but the id and the time.
type cloudEvent struct {
	SpecVersion string       `json:"specversion"`
	ID          string       `json:"id"`
	Source      string       `json:"source"`
	Type        string       `json:"type"`
	Subject     string       `json:"subject"`
	Time        time.Time    `json:"time"`
	ContentType string       `json:"datacontenttype"`
	Data        Notification `json:"data"`
}

// Event returns the notification as a structured CloudEvent on one line.
func (n Notification) Event() ([]byte, error) {
	return events.Marshal(cloudEvent{
		SpecVersion: "1.0", ID: n.ID.String(), Source: n.Log.URN(), Type: "fleetfold.notification." + string(n.Status) + ".v1",
		Subject: n.phrase(), Time: n.Time, ContentType: "application/json", Data: n,
	})
}

func (w *webhook) request(batch []Notification, now time.Time) ([]byte, http.Header, error) {
	n, header := batch[0], http.Header{"Content-Type": {"application/cloudevents+json"}}
	encode := Notification.Event
	if w.body != nil {
		encode = w.body.render
		header.Set("Content-Type", "application/json")
	}
	body, err := encode(n)
	if err != nil {
		return nil, nil, err
	}
	header.Set(standardwebhooks.HeaderWebhookID, n.ID.String())
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if w.signer != nil {
		var signature string
		signature, err = w.signer.Sign(n.ID.String(), now, body)
		header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	return body, header, err
}
