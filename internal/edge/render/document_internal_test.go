package render

import (
	"fmt"
	"testing"
	"unicode"
)

func TestEveryControlCharacterThatJSONAllowsIsEscaped(t *testing.T) {
	for r := '~' + 1; r <= unicode.MaxRune; r++ {
		if isControl(r) && string(escapeControls([]byte(string(r)))) != fmt.Sprintf(`\u%04x`, r) {
			t.Errorf("%U is left as it is", r)
		}
	}
}
