package events_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"":                  "_",
		"_":                 "=5F",
		"Web-2":             "Web-2",
		"system:node.local": "system=3Anode=2Elocal",
		"=2E":               "=3D2E",
		"* >\r\n":           "=2A=20=3E=0D=0A",
		"é":                 "=C3=A9",
	} {
		if got := events.Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestUnescapeRefusesWhatEscapeCannotHaveReversiblyWritten(t *testing.T) {
	for _, token := range []string{"", "=", "=2", "=2e", "=61", "=ZZ", "a.b", "a_", events.Escape(strings.Repeat(".", 254))} {
		if text, err := events.Unescape(token); err == nil {
			t.Errorf("Unescape(%q) = %q", token, text)
		}
	}
}

// safeToken fits a subject, a header and a bucket's key alike.
var safeToken = regexp.MustCompile(`^[A-Za-z0-9=_-]{1,759}$`)

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{"", "_", "a.b:c", "==", "=5F", "\xff\x00", strings.Repeat(":", 253), strings.Repeat(":", 254), strings.Repeat("a", 760)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token := events.Escape(text)
		if !safeToken.MatchString(token) || token == events.Escape(text+"x") {
			t.Fatalf("Escape(%q) = %q", text, token)
		}
		if back, err := events.Unescape(token); err == nil && back != text || err != nil && len(text) <= 253 {
			t.Fatalf("%q came back as %q, %v", text, back, err)
		}
		if name, err := events.Unescape(text); err == nil && events.Escape(name) != text {
			t.Fatalf("%q is a second token for %q", text, name)
		}
	})
}

func TestSubjects(t *testing.T) {
	for want, got := range map[string]string{
		"object.Secret._._.a=2Eb":          events.FactSubject(events.ObjectChange{Ref: events.Ref{Kind: "Secret", Name: "a.b"}}),
		"enforcement.drain=3A1":            events.FactSubject(events.Enforcement{Eviction: "drain:1"}),
		"placement.placement._.web":        events.Key{Entity: events.EntityPlacement, Name: "web"}.Subject(events.ProjectionPlacement),
		"placement.warning.shop.web.Stuck": events.WarningStuck.Key(events.EntityPlacement, "shop", "web").Subject(events.ProjectionPlacement),
		"eviction.reservation._.web._.b":   events.Key{Entity: events.EntityReservation, Name: "web", Item: "b"}.Subject(events.ProjectionEviction),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCheckHub(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "prod-2": true, strings.Repeat("a", 63): true,
		"": false, "-a": false, "a-": false, "Prod": false, "a.b": false, "a_b": false, "*": false, "a\n": false, strings.Repeat("a", 64): false,
	} {
		if err := events.CheckHub(name); (err == nil) != valid {
			t.Errorf("CheckHub(%q) = %v", name, err)
		}
	}
}
