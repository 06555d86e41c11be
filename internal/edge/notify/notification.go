package notify

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
)

// maxDetail, in characters, keeps a notification within what chat services take, and a batch within one message.
const maxDetail = 1024

// Status says what a notification tells of.
type Status string

// An episode fires once and resolves once. A rule without states has no episodes.
const (
	Firing   Status = "firing"
	Resolved Status = "resolved"
	Changed  Status = "changed"
	Test     Status = "test"
)

// A Notification is the data of a webhook's event, and what a template is given. Its JSON is a released format.
type Notification struct {
	// ID is the same each time that it is sent. Episode is the same in a firing and in its recovery.
	ID       uuid.UUID `json:"id"`
	Episode  uuid.UUID `json:"episode,omitzero"`
	Status   Status    `json:"status"`
	Rule     string    `json:"rule"`
	Severity string    `json:"severity,omitempty"`
	Hub      string    `json:"hub"`
	Log      uuid.UUID `json:"log"`
	Subject
	// State is empty for a key that is gone, and PreviousState for one that is new.
	State         string `json:"state,omitempty"`
	PreviousState string `json:"previousState,omitempty"`
	// Detail may hold a hub's own text.
	Detail string `json:"detail,omitempty"`
	// Since is when the episode or the state began. With OrEarlier, that was not seen, and it is when it was found.
	Since     time.Time `json:"since"`
	OrEarlier bool      `json:"orEarlier,omitzero"`
	// Time is when the rule was met or ceased to be, by the log's clock.
	Time time.Time `json:"time"`
	// Withdrawn marks an episode that is resolved because its rule was changed or removed.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Summary and Link are filled in when it is sent.
	Summary string `json:"summary,omitempty"`
	Link    string `json:"link,omitempty"`
}

// A Subject is what a notification is about. Those on one subject are delivered in order.
type Subject struct {
	Kind      events.Entity `json:"kind"`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	Cluster   string        `json:"cluster,omitempty"`
	// Warning is its type, if the rule is on warnings.
	Warning events.WarningType `json:"warning,omitempty"`
}

func subjectOf(change events.Change) Subject {
	s := Subject{Kind: about(change), Namespace: change.Namespace, Name: change.Name, Cluster: change.Cluster}
	if warning, is := change.Value.(*events.Warning); is {
		s.Warning = warning.Type
	}
	return s
}

func (s Subject) phrase() string {
	text := string(s.Kind) + " " + events.QualifiedName(s.Namespace, s.Name)
	if s.Cluster != "" {
		text += " on " + s.Cluster
	}
	return text
}

func detailOf(change events.Change) string {
	if change.Value == nil {
		return ""
	}
	return cut(maxDetail, change.Value.Detail())
}

// cut shortens a text to a number of characters.
func cut(most int, text string) string {
	if len(text) > most {
		if letters := []rune(text); len(letters) > most {
			return string(letters[:max(most, 1)-1]) + "…"
		}
	}
	return text
}

// completed returns the notification with its summary, and its link to the page under an address.
func (n Notification) completed(page string) Notification {
	n.Summary = fmt.Sprintf("Hub %s: %s %s.", n.Hub, n.phrase(), n.predicate())
	if page != "" {
		query := url.Values{"hub": {n.Hub}, "at": {n.Time.UTC().Format(time.RFC3339Nano)}}
		if n.Status != Test {
			query.Set("of", string(n.Kind))
			query.Set("name", n.Name)
		}
		if n.Namespace != "" {
			query.Set("namespace", n.Namespace)
		}
		n.Link = strings.TrimSuffix(page, "/") + "/?" + query.Encode()
	}
	return n
}

func (n Notification) predicate() string {
	switch {
	case n.Status == Test:
		return "is a test, and nothing is wrong"
	case n.Withdrawn:
		return fmt.Sprintf("may not have recovered, but rule %s no longer applies to it", n.Rule)
	case n.Warning != "" && n.Status == Resolved:
		return "no longer has the warning " + string(n.Warning)
	case n.Warning != "":
		return "has the warning " + string(n.Warning)
	case n.State == "":
		return "is gone, and was " + n.PreviousState
	case n.Status == Firing || n.PreviousState == "":
		return "is " + n.State
	}
	return fmt.Sprintf("is %s, and was %s", n.State, n.PreviousState)
}

// testNotification is about nothing.
func testNotification(hub string, now time.Time) Notification {
	return Notification{
		ID: uuid.New(), Status: Test, Rule: "FleetfoldTest", Hub: hub, Subject: Subject{Kind: "message", Name: "fleetfold-test"},
		Detail: `It was sent by "fleetfold notify test".`, Since: now, Time: now,
	}
}
