package replay_test

import (
	"testing"
	"time"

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
		"2030-01-31T12:00:00":                 "error",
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
