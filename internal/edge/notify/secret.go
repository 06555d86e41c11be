package notify

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Secret says where a value is: in a variable, in a file or, for an address, in the configuration itself.
type Secret struct{ env, file, inline string }

// variableName keeps to capitals, so that a secret is seldom taken for one, and printed.
var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// UnmarshalYAML implements [yaml.Unmarshaler]. Its error repeats nothing, since a secret may have been typed in any place.
func (s *Secret) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		s.inline = node.Value
		return nil
	}
	var from map[string]string
	if node.Decode(&from) == nil && len(from) == 1 {
		s.env, s.file = from["env"], from["file"]
	}
	if s.file == "" && !variableName.MatchString(s.env) || strings.Contains(s.file, "://") || strings.HasPrefix(s.file, secretPrefix) {
		return fmt.Errorf("line %d: give {env: NAME}, in capitals, or {file: PATH}", node.Line)
	}
	return nil
}

func (s Secret) checkHidden(field string) error {
	if s.inline != "" {
		return fmt.Errorf("the %s does not belong in this file: give {env: NAME} or {file: PATH}", field)
	}
	return nil
}

func (s Secret) checkAddress() error {
	if s.env != "" || s.file != "" {
		return nil
	}
	address, err := parseAddress(s.inline)
	if err == nil && address.User != nil {
		err = errors.New("a url with a password does not belong in this file: give {env: NAME} or {file: PATH}")
	}
	return err
}

// read returns nothing for the zero value. Space around a value, such as a file's last line break, is no part of it.
func (c *Config) read(s Secret) (string, error) {
	value, source := s.inline, ""
	switch {
	case s.env != "":
		value, source = os.Getenv(s.env), "the variable "+s.env
	case s.file != "":
		content, err := readFile(c.path(s.file))
		if err != nil {
			return "", err
		}
		value, source = string(content), "the file "+c.path(s.file)
	}
	value = strings.TrimSpace(value)
	if source != "" && value == "" {
		return "", fmt.Errorf("%s is empty or not set", source)
	}
	return value, nil
}

func (c *Config) readAddress(s Secret) (*url.URL, error) {
	text, err := c.read(s)
	if err != nil {
		return nil, err
	}
	return parseAddress(text)
}
