// Package age reads spans of time as people type them: 90s, 2h, 3d or 1w2d.
package age

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var pattern = regexp.MustCompile(`^(?:(\d{1,4})w)?(?:(\d{1,5})d)?([\d.+].*)?$`)

// Before returns the time that lies an age before another.
func Before(text string, now time.Time) (time.Time, bool) {
	match := pattern.FindStringSubmatch(text)
	if match == nil || text == "" {
		return time.Time{}, false
	}
	// A part that is left out counts as 0.
	weeks, _ := strconv.Atoi(match[1])
	days, _ := strconv.Atoi(match[2])
	rest, err := time.ParseDuration("0s" + strings.TrimPrefix(match[3], "+"))
	return now.UTC().AddDate(0, 0, -7*weeks-days).Add(-rest), err == nil && text != "+"
}
