package notify

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

const (
	alertsPath = "/api/v2/alerts"
	// repeatInterval is how soon an Alertmanager that has restarted knows its alerts again.
	repeatInterval = time.Minute
	// alertLifetime is how long an alert outlasts a notifier that has died. That must not look like a recovery.
	alertLifetime = 48 * time.Hour
	testLifetime  = 5 * time.Minute
)

// An alertmanager is the protocol of one.
type alertmanager struct {
	courier *courier
	token   string
}

func (c *courier) toAlertmanager(config *Config) error {
	address, err := config.readAddress(c.Alertmanager.URL)
	if err != nil {
		return err
	}
	c.address = address
	if !strings.HasSuffix(address.Path, alertsPath) {
		c.address = address.JoinPath(alertsPath)
	}
	token, err := config.read(c.Alertmanager.Token)
	if strings.ContainsAny(token, "\r\n") {
		return errors.New("the token has more than one line")
	}
	c.protocol, c.perRequest, c.parallel, c.repeatEvery = &alertmanager{c, token}, batchSize, 1, repeatInterval
	return err
}

type alert struct {
	// Labels are an alert's identity, so they hold nothing that can change during an episode.
	Labels struct {
		Rule     string `json:"alertname"`
		Severity string `json:"severity,omitempty"`
		Hub      string `json:"hub"`
		Subject
	} `json:"labels"`
	Annotations struct {
		Summary     string `json:"summary"`
		Description string `json:"description,omitempty"`
		State       string `json:"state,omitempty"`
	} `json:"annotations"`
	StartsAt     time.Time `json:"startsAt"`
	EndsAt       time.Time `json:"endsAt"`
	GeneratorURL string    `json:"generatorURL,omitempty"`
}

func (a *alertmanager) request(batch []Notification, now time.Time) ([]byte, http.Header, error) {
	a.courier.mu.Lock()
	now = now.Add(a.courier.skew)
	a.courier.mu.Unlock()
	alerts := make([]alert, len(batch))
	for i, n := range batch {
		alerts[i] = alertOf(n, now.UTC())
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if a.token != "" {
		header.Set("Authorization", "Bearer "+a.token)
	}
	body, err := events.Marshal(alerts)
	return body, header, err
}

// alertOf takes the time by Alertmanager's clock. It would keep an alert's later end in place of one that is still to come.
func alertOf(n Notification, now time.Time) alert {
	a := alert{StartsAt: n.Since, EndsAt: now.Add(alertLifetime), GeneratorURL: n.Link}
	switch n.Status {
	case Test:
		a.EndsAt = now.Add(testLifetime)
	case Resolved:
		a.EndsAt = earlier(n.Time, now)
	}
	a.StartsAt = earlier(a.StartsAt, a.EndsAt)
	a.Labels.Rule, a.Labels.Severity, a.Labels.Hub, a.Labels.Subject = n.Rule, n.Severity, n.Hub, n.Subject
	if n.Kind == events.AboutCluster {
		// One label then silences or inhibits all about a cluster.
		a.Labels.Cluster = n.Name
	}
	a.Annotations.Summary, a.Annotations.Description, a.Annotations.State = n.Summary, n.Detail, n.State
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
