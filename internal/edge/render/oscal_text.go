package render

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	oscal "github.com/defenseunicorns/go-oscal/src/types/oscal-1-1-3"

	"github.com/fleetfold/fleetfold/replay/report"
)

// optional leaves an empty list out, since OSCAL allows none.
func optional[S ~[]T, T any](list S) *[]T {
	if len(list) == 0 {
		return nil
	}
	return new([]T(list))
}

type properties []oscal.Property

// add leaves out empty values, and the space around the others, which OSCAL does not allow.
func (p *properties) add(name string, values ...string) {
	for _, value := range values {
		value = strings.TrimFunc(Text(value), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		if value != "" {
			*p = append(*p, oscal.Property{Ns: oscalNamespace, Name: name, Value: value})
		}
	}
}

func (p *properties) addSeconds(name string, seconds report.Seconds) {
	p.add(name+"-seconds", seconds.String())
}

var markup = regexp.MustCompile("[\\\\`*_~^\"&<>\\[\\]{}|#]")

// markdown keeps text from being read as markup, which OSCAL's titles and descriptions are.
func markdown(text string) string { return markup.ReplaceAllString(Text(text), `\$0`) }

// policyTarget begins the target of a policy that names no control. No control's id has an underscore there.
const policyTarget = "policy_"

// targetsOf returns the ids of the findings that a row bears on.
func targetsOf(row report.ComplianceRow) []string {
	if len(row.Controls) == 0 {
		return []string{fmt.Sprint(policyTarget, slug(row.Namespace), "_", slug(row.Policy))}
	}
	return distinct(each(row.Controls, controlID))
}

var (
	enhancement = regexp.MustCompile(`\s*\((\w+)\)`)
	notInToken  = regexp.MustCompile(`[^\pL\pN.-]+`)
)

// controlID writes an annotation's control as NIST's catalogs do: "AC-2(1) Automated Management" is ac-2.1.
// One that does not begin with a number is taken whole.
func controlID(control string) string {
	if number, _, _ := strings.Cut(enhancement.ReplaceAllString(control, ".$1"), " "); strings.ContainsAny(number, "0123456789") {
		control = number
	}
	id := strings.Trim(slug(control), ".-")
	if strings.IndexFunc(id, unicode.IsLetter) != 0 {
		return "_" + id
	}
	return id
}

func slug(text string) string { return notInToken.ReplaceAllString(strings.ToLower(text), "-") }
