package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestALongImportEndsWithAllItsDecisionsStored(t *testing.T) {
	t.Parallel()
	var recording, said strings.Builder
	for i := range longImport {
		fmt.Fprintf(&recording, `{"type":"MODIFIED","object":{"apiVersion":"policy.open-cluster-management.io/v1","kind":"Policy",`+
			`"metadata":{"name":"p","namespace":"n"},"spec":{"disabled":%t}}}`, i/100%2 == 0)
	}
	data := t.TempDir()
	for _, args := range [][]string{{"import", "-"}, {"status", "-o", "json"}} {
		if run(t.Context(), append(args, "--data", data), strings.NewReader(recording.String()), &said, &said) != 0 {
			t.Fatal(said.String())
		}
	}
	if got := said.String(); !strings.Contains(got, `"lag": 0`) || !strings.Contains(got, `"sequence": 207`) || strings.Contains(got, `"worker"`) {
		t.Errorf("some facts are missing or undecided, or a worker is left:\n%s", got)
	}
}
