package files

import (
	"testing"
)

func TestBuiltinCatalogIsSortedWithoutRepeats(t *testing.T) {
	kinds := builtinCatalog().Kinds
	for i := 1; i < len(kinds); i++ {
		if kinds[i-1].Kind >= kinds[i].Kind {
			t.Errorf("%s comes before %s", kinds[i-1].Kind, kinds[i].Kind)
		}
	}
}
