package notify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A bodyTemplate is a JSON document whose strings are Go templates. What they give is encoded as a string again, so
// no text from a hub can change the document's shape.
type bodyTemplate struct{ parts []part }

// A part is a token, or else the template of one.
type part struct {
	token    jsontext.Token
	template *template.Template
}

func loadTemplate(path string) (*bodyTemplate, error) {
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	body, err := parseTemplate(content)
	if err == nil {
		err = body.try()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return body, nil
}

// try renders each status with no field and with all, since a fault in a branch shows only when that is taken.
func (b *bodyTemplate) try() error {
	full := Notification{
		Severity: "x", Subject: Subject{Kind: "x", Namespace: "x", Name: "x", Cluster: "x", Warning: "x"},
		State: "x", PreviousState: "x", Detail: "x", OrEarlier: true, Withdrawn: true, Link: "x",
	}
	for _, status := range []Status{Firing, Resolved, Changed, Test} {
		for _, n := range []Notification{{}, full} {
			n.Status, n.Rule, n.Hub = status, "x", "x"
			if _, err := b.render(n.completed("")); err != nil {
				return err
			}
		}
	}
	return nil
}

func parseTemplate(content []byte) (*bodyTemplate, error) {
	var whole jsontext.Value
	if err := json.Unmarshal(content, &whole); err != nil {
		return nil, fmt.Errorf("a template is JSON, with {{…}} only inside its strings: %w", err)
	}
	body := &bodyTemplate{}
	for decoder := jsontext.NewDecoder(bytes.NewReader(whole)); ; {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return body, nil
		}
		next := part{token: token.Clone()}
		if err == nil && token.Kind() == '"' && strings.Contains(token.String(), "{{") {
			next.template, err = template.New(string(decoder.StackPointer())).Funcs(template.FuncMap{"cut": cut}).Parse(next.token.String())
		}
		if err != nil {
			return nil, err
		}
		body.parts = append(body.parts, next)
	}
}

func (b *bodyTemplate) render(n Notification) ([]byte, error) {
	var body bytes.Buffer
	encoder := jsontext.NewEncoder(&body, jsontext.AllowInvalidUTF8(true))
	for _, p := range b.parts {
		if p.template != nil {
			var text strings.Builder
			if err := p.template.Execute(&text, n); err != nil {
				return nil, err
			}
			p.token = jsontext.String(text.String())
		}
		if err := encoder.WriteToken(p.token); err != nil {
			return nil, err
		}
	}
	return body.Bytes(), nil
}
