// Package seeded runs property tests the same way every time.
package seeded

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// fixSeed leaves a seed from -rapid.seed or RAPID_SEED alone, which is how "make fuzz" explores further.
var fixSeed = sync.OnceValue(func() error {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			return err
		}
	}
	return flag.Set("rapid.nofailfile", "true")
})

// Check is [rapid.Check] with a fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := fixSeed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
