package replay_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/replay"
)

func TestParsePoint(t *testing.T) {
	now := time.Date(2030, time.March, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"1042":                                "1042",
		"0":                                   "0",
		"head":                                "head",
		"2030-01-31":                          "2030-01-31T00:00:00Z",
		"2030-01-31T12:00:00.000000001+02:00": "2030-01-31T10:00:00.000000001Z",
		"90m":                                 "2030-03-10T10:30:00Z",
		"7d":                                  "2030-03-03T12:00:00Z",
		"1d12h":                               "2030-03-09T00:00:00Z",
		"":                                    "error",
		"-5":                                  "error",
		"-2h":                                 "error",
		"1d5":                                 "error",
		"2030-02-30":                          "error",
		"2030-01-31T12:00:00":                 "2030-01-31T12:00:00Z",
		"2030-01-31 19:00":                    "2030-01-31T19:00:00Z",
		"2030-01-31T19:00Z":                   "2030-01-31T19:00:00Z",
		"2030-01-31 19:00:05 +0530":           "2030-01-31T13:30:05Z",
		"2030-01-31 19:00 UTC":                "2030-01-31T19:00:00Z",
		"9:05":                                "2030-03-10T09:05:00Z",
		"12:00":                               "2030-03-10T12:00:00Z",
		"14:02":                               "2030-03-09T14:02:00Z",
		"14:02+03":                            "2030-03-10T11:02:00Z",
		"now":                                 "2030-03-10T12:00:00Z",
		"1w":                                  "2030-03-03T12:00:00Z",
		"1w1d1h":                              "2030-03-02T11:00:00Z",
		"w":                                   "error",
		"1d1w":                                "error",
		"24:00":                               "error",
		"14:02+99":                            "error",
		"2030-01-31T12:00:00 01:00":           "error",
		"01/02/2030":                          "error",
	} {
		got := "error"
		if point, err := replay.ParsePoint(text, now); err == nil {
			got = point.String()
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestParsePointInAZoneWhoseClocksChange(t *testing.T) {
	now := time.Date(2030, time.October, 27, 23, 30, 0, 0, time.UTC)
	for _, c := range []struct{ zone, text, want string }{
		{"Europe/Paris", "2030-07-01 12:00", "2030-07-01T10:00:00Z"},
		{"Europe/Paris", "2030-07-01T12:00Z", "2030-07-01T12:00:00Z"},
		{"Europe/Paris", "2030-01-31", "2030-01-30T23:00:00Z"},
		{"Europe/Paris", "00:15", "2030-10-27T23:15:00Z"},
		{"Europe/Paris", "01:59", "2030-10-26T23:59:00Z"},
		{"Europe/Paris", "03:00", "2030-10-27T02:00:00Z"},
		{"Europe/Paris", "1d", "2030-10-26T23:30:00Z"},
		{"Europe/Paris", "02:30", "give 2030-10-27T02:30:00+02:00 or 2030-10-27T02:30:00+01:00"},
		{"Europe/Paris", "2030-03-31 02:00", "there is no 2030-03-31 02:00:00 in Europe/Paris"},
		{"America/New_York", "2030-11-03 01:30", "give 2030-11-03T01:30:00-04:00 or 2030-11-03T01:30:00-05:00"},
		{"Pacific/Auckland", "2030-04-07 02:30", "comes twice"},
		// These days have no midnight, and two.
		{"America/Havana", "2024-03-10", "2024-03-10T05:00:00Z"},
		{"America/Havana", "2024-11-03", "2024-11-03T04:00:00Z"},
	} {
		point, err := replay.ParsePointIn(c.text, now, logtest.Must(time.LoadLocation(c.zone))(t))
		if err == nil && point.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %s gives %s and %v, want %s", c.text, c.zone, point, err, c.want)
		}
	}
}
