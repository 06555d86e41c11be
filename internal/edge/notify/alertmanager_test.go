//go:build e2e && unix

package notify

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

type heldAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL"`
}

// A page is what Alertmanager sends its own receiver.
type page struct {
	Status string      `json:"status"`
	Alerts []heldAlert `json:"alerts"`
}

// A realAlertmanager has the shipped configuration, with shorter waits and a pager.
type realAlertmanager struct {
	*testhub.Process
	t               *testing.T
	address, config string
	pages           chan page
}

func newAlertmanager(t *testing.T) *realAlertmanager {
	a := &realAlertmanager{t: t, address: fmt.Sprint("127.0.0.1:", testhub.FreePorts(t, 1)[0]), pages: make(chan page, 100)}
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var p page
		if json.UnmarshalRead(request.Body, &p) == nil {
			a.pages <- p
		}
	}))
	t.Cleanup(pager.Close)
	shipped := string(logtest.Must(os.ReadFile("../../../deploy/notify/alertmanager.yaml"))(t))
	a.config = write(t, strings.Replace(shipped, "group_wait: 30s", "group_wait: 1s\n  group_interval: 1s", 1)+"    webhook_configs: [{url: '"+pager.URL+"'}]\n")
	return a
}

// start gives it no memory of any earlier run.
func (a *realAlertmanager) start() {
	program, err := exec.LookPath("alertmanager")
	if err != nil {
		program = testhub.Program(a.t, "prometheus-alertmanager", "of that name")
	}
	a.Process = testhub.Run(a.t, exec.CommandContext(a.t.Context(), program,
		"--config.file", a.config, "--storage.path", a.t.TempDir(), "--web.listen-address", a.address, "--cluster.listen-address="))
	a.t.Cleanup(a.Kill)
}

// await waits until it holds a number of alerts, the first of which has a text in its description.
func (a *realAlertmanager) await(count int, description string) (alerts []heldAlert) {
	a.t.Helper()
	logtest.Eventually(a.t, fmt.Sprintf("Alertmanager has %d alerts that say %q", count, description), func() bool {
		a.MustRun(a.t)
		response, err := http.DefaultClient.Do(logtest.Must(http.NewRequestWithContext(a.t.Context(), http.MethodGet, "http://"+a.address+alertsPath, nil))(a.t))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		alerts = nil
		return json.UnmarshalRead(response.Body, &alerts) == nil && len(alerts) == count &&
			(count == 0 || strings.Contains(alerts[0].Annotations["description"], description))
	})
	return alerts
}

// awaitPage passes over pages of the same group that came while alerts were still arriving.
func (a *realAlertmanager) awaitPage(status string, count int) {
	a.t.Helper()
	logtest.Eventually(a.t, fmt.Sprintf("one %s page has %d alerts", status, count), func() bool {
		if len(a.pages) == 0 {
			return false
		}
		p := <-a.pages
		return p.Status == status && len(p.Alerts) >= count
	})
}

func TestRealAlertmanagerPagesOnceForAFleetAndResolvesOnlyOnRecovery(t *testing.T) {
	clusters := sites(batchSize + 44)
	r, a := newRig(t, clusters...), newAlertmanager(t)
	config := logtest.Must(Load(write(t, fmt.Sprintf(
		"{page: 'https://fleetfold.example', receivers: [{name: oncall, alertmanager: {url: 'http://%s'}, rules: [%s]}]}", a.address, violations))))(t)
	notifier := logtest.Must(New(config))(t)
	notifier.couriers[0].repeatEvery = pollInterval
	a.start()
	a.await(0, "")
	stop := r.run(notifier)
	r.report(strings.Join(clusters, "+ ") + "+")
	alert := a.await(len(clusters), "checked")[0]
	if got := fmt.Sprint(alert.Labels); got != "map[alertname:Violated cluster:"+alert.Labels["cluster"]+" hub:default kind:policy name:tls namespace:sec]" ||
		!strings.HasPrefix(alert.GeneratorURL, "https://fleetfold.example/?at=") || time.Until(alert.EndsAt) < 24*time.Hour {
		t.Errorf("an alert is %+v", alert)
	}
	a.awaitPage("firing", len(clusters))

	// It is told again what it has forgotten, and that the hub is no longer observed.
	a.Kill()
	listing := simtest.Listing(t, r.hub)
	r.record(listing[0])
	a.start()
	a.await(len(clusters), "not being observed")
	a.awaitPage("firing", len(clusters))

	// By the log's clock, which is ahead of Alertmanager's, the recoveries are still to come.
	stop()
	r.ahead = time.Hour
	r.record(listing[1:]...)
	r.report(strings.Join(clusters, "- ") + "-")
	r.run(notifier)
	a.await(0, "")
	a.awaitPage("resolved", 1)

	logtest.Check(t, config.Test(t.Context(), config.Receivers[0], events.DefaultHub))
	if test := a.await(1, "notify test")[0]; test.Labels["alertname"] != "FleetfoldTest" || time.Until(test.EndsAt) > time.Hour {
		t.Errorf("the test alert is %+v", test)
	}
}
