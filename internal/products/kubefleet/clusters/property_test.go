package clusters

import (
	"strings"
	"testing"
)

func TestQuantitiesAreBounded(t *testing.T) {
	for text, want := range map[string]bool{
		"1E": true, "1Ei": true, "1e1000": true, "1E-1000": true, "+.5e+3": true,
		"1e1001": false, "1e-999999999": false, "1E+999999999": false, "1e4294967296": false, "1e99999999999999999999": false,
		strings.Repeat("9", 1001): false, "": false, "1 k": false,
	} {
		if _, got := parseQuantity(text); got != want {
			t.Errorf("%.30q is a quantity: got %t, want %t", text, got, want)
		}
	}
}
