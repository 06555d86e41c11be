package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// maxAliased bounds the text that a document's aliases may add to it. The parser itself bounds only
// the number of nodes that they add.
const maxAliased = 64 << 20

var (
	yamlMarker    = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	yamlPreamble  = regexp.MustCompile(`^([ \t]*(#.*)?\n)*`)
	yamlComment   = regexp.MustCompile(`(?m)^[ \t]*#.*`)
	yamlAnchor    = regexp.MustCompile(`&[\w-]+\s`)
	yamlErrorLine = regexp.MustCompile(`line (\d+): (.*)`)
	// yamlCountsFromZero matches the errors of structure, for which the library gives the line before.
	yamlCountsFromZero = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

// readYAML splits the documents itself, since the libraries that do so do not say on which line each begins.
func readYAML(at place, text io.Reader, take func(place, any) error) error {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxDocument)
	var document []byte
	for line := at.Line; scanner.Scan(); line++ {
		content := scanner.Bytes()
		if yamlMarker.Match(content) {
			if err := takeYAML(at, document, take); err != nil {
				return err
			}
			document, at.Line, content = document[:0], line, content[3:]
		}
		if len(bytes.TrimSpace(content)) == 0 && len(document) == 0 || bytes.HasPrefix(content, []byte("%YAML")) {
			document, at.Line = document[:0], line+1
			continue
		}
		document = append(append(document, content...), '\n')
		if len(document) > maxDocument {
			return at.fault(errDocumentTooLarge)
		}
	}
	if err := scanner.Err(); err != nil {
		return at.fault(unreadable(err))
	}
	return takeYAML(at, document, take)
}

func takeYAML(at place, document []byte, take func(place, any) error) error {
	content := document[len(yamlPreamble.Find(document)):]
	if jsonStart.Match(content[:min(len(content), 4096)]) {
		at.Line += bytes.Count(document[:len(document)-len(content)], []byte("\n"))
		return readJSON(at, bytes.NewReader(yamlComment.ReplaceAll(content, nil)), take)
	}
	if err := checkAliases(document); err != nil {
		return at.fault(err)
	}
	// Strictness refuses a repeated key. Two dumps joined without "---" would otherwise lose the first.
	raw, err := yaml.YAMLToJSONStrict(document)
	if err == nil && len(content) > 0 && strings.ContainsRune(" {[", rune(content[0])) {
		err = checkNothingFollows(document)
	}
	if err == nil {
		return takeJSON(at, raw, take)
	}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlErrorLine.FindStringSubmatch(cause); match != nil {
		line, _ := strconv.Atoi(match[1]) // The pattern matched digits.
		at.Line, cause = at.Line+line-1, match[2]
		if yamlCountsFromZero.MatchString(cause) {
			at.Line++
		}
	}
	return at.faultf("not valid YAML: %s%s", cause, likelyCause(cause, content))
}

// likelyCause explains the parser's complaint about text that was pasted or joined.
func likelyCause(complaint string, content []byte) string {
	switch {
	case strings.Contains(complaint, "already set"):
		return ` (documents need a line of "---" between them)`
	case bytes.HasPrefix(content, []byte("```")):
		return " (remove the Markdown fence around it)"
	case bytes.HasPrefix(content, []byte("//")), bytes.HasPrefix(content, []byte("/*")):
		return ` (a comment begins with "#")`
	case bytes.Contains(content, []byte(":\u00a0")), bytes.Contains(content, []byte("\n\u00a0")):
		return " (it has no-break spaces where spaces belong)"
	}
	return ""
}

// checkNothingFollows is for a document that is indented or in brackets. The parser stops where
// that ends, and would drop the rest without a word.
func checkNothingFollows(document []byte) error {
	decoder := yamlv2.NewDecoder(bytes.NewReader(document))
	for {
		if err := decoder.Decode(new(any)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func checkAliases(document []byte) error {
	// The parser shares an alias's text, so measuring it here is cheap. Any error is the real reading's to report.
	var parsed any
	if yamlAnchor.Match(document) && yamlv2.Unmarshal(document, &parsed) == nil && textSize(parsed) > len(document)+maxAliased {
		return fmt.Errorf("the document's aliases expand to more than %d MiB", maxAliased>>20)
	}
	return nil
}

func textSize(value any) (size int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case []any:
		for _, inner := range value {
			size += textSize(inner)
		}
	case map[any]any:
		for key, inner := range value {
			size += textSize(key) + textSize(inner)
		}
	}
	return size
}
