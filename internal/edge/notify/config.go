// Package notify tells webhooks and Alertmanager about a store's decisions. It is a subscriber like any other, and no
// part of the fold. docs/notifications.md is the guide.
//
// A lane joins one receiver to one projection of one hub. Its tracker turns decisions into notifications, and does no
// I/O. The lane stores those in its journal, together with its position, before it delivers them.
package notify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetfold/fleetfold/events"
)

const (
	maxFileSize     = 1 << 20
	defaultParallel = 4
	maxParallel     = 64
)

// A Config is the content of a configuration file.
type Config struct {
	// Page is the address under which people reach the page. Without it, nothing has a link.
	Page      string      `yaml:"page"`
	Receivers []*Receiver `yaml:"receivers"`

	// dir is where the file's relative paths start.
	dir string
}

// A Receiver is a webhook or an Alertmanager, and what to tell it.
type Receiver struct {
	Name         string        `yaml:"name"`
	Webhook      *Webhook      `yaml:"webhook"`
	Alertmanager *Alertmanager `yaml:"alertmanager"`
	// Imported makes imported history count as news.
	Imported bool    `yaml:"imported"`
	Rules    []*Rule `yaml:"rules"`
}

// A Webhook gets one request for each notification.
type Webhook struct {
	URL    Secret `yaml:"url"`
	Secret Secret `yaml:"secret"`
	// Template is the path of a body to send in place of the CloudEvent.
	Template string `yaml:"template"`
	// Parallel is how many requests about different keys a lane may have under way.
	Parallel int `yaml:"parallel"`

	body *bodyTemplate
}

// An Alertmanager gets alerts through its v2 API.
type Alertmanager struct {
	URL   Secret `yaml:"url"`
	Token Secret `yaml:"token"`
}

// Load reads and checks a configuration and its templates, but not its secrets.
func Load(path string) (*Config, error) {
	config := &Config{dir: filepath.Dir(path)}
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if err = config.decode(content); err == nil {
		err = config.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

var (
	// afterColon finds a value that was taken for a part of its field's name. It may be a secret.
	afterColon = regexp.MustCompile(`(field [^\s:]*):.*? not found`)
	plainWords = strings.NewReplacer(
		"type notify.", "a ", "into notify.", "into a ", "cannot unmarshal !!seq", "a list does not fit", "cannot unmarshal !!map", "a mapping does not fit",
		"found character that cannot start any token", "a tab is used to indent, or a value that begins with a sign such as ` or @ lacks quotes",
	)
)

func (c *Config) decode(content []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	err := decoder.Decode(c)
	if mistyped, is := errors.AsType[*yaml.TypeError](err); is {
		return errors.New(plainWords.Replace(afterColon.ReplaceAllString(strings.Join(mistyped.Errors, "; "), "$1 (put a space after its colon) not found")))
	}
	// A separator at the end begins an empty document.
	for err == nil {
		var more yaml.Node
		if err = decoder.Decode(&more); err == nil && more.Content[0].ShortTag() != "!!null" {
			return fmt.Errorf("line %d: a second document begins, and only one is read", more.Line)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.New(plainWords.Replace(err.Error()))
}

func (c *Config) check() error {
	if page, err := parseAddress(c.Page); c.Page != "" && (err != nil || page.User != nil || page.RawQuery != "" || page.Fragment != "") {
		return errors.New("page must be an address such as https://fleetfold.example.com, with no user or query")
	}
	if len(c.Receivers) == 0 || slices.Contains(c.Receivers, nil) {
		return errors.New("list one or more receivers, none of them empty")
	}
	for i, r := range c.Receivers {
		if events.CheckHub(r.Name) != nil {
			return fmt.Errorf("receiver %d needs a name of up to 63 lower-case letters, digits and inner hyphens, not %q", i+1, r.Name)
		}
		if first, _ := c.Receiver(r.Name); first != r {
			return fmt.Errorf("two receivers are named %q", r.Name)
		}
		if err := r.check(c); err != nil {
			return fmt.Errorf("receiver %q: %w", r.Name, err)
		}
	}
	return nil
}

// Receiver finds one by its name.
func (c *Config) Receiver(name string) (*Receiver, error) {
	var names []string
	for _, r := range c.Receivers {
		if r.Name == name {
			return r, nil
		}
		names = append(names, r.Name)
	}
	return nil, fmt.Errorf("there is no receiver %q: use one of %s", name, strings.Join(names, ", "))
}

func (r *Receiver) check(c *Config) error {
	var err error
	switch {
	case (r.Webhook == nil) == (r.Alertmanager == nil):
		err = errors.New("give either webhook or alertmanager")
	case len(r.Rules) == 0 || slices.Contains(r.Rules, nil):
		err = errors.New("list one or more rules, none of them empty")
	case r.Webhook != nil:
		err = r.Webhook.check(c)
	default:
		err = cmp.Or(r.Alertmanager.URL.checkAddress(), r.Alertmanager.Token.checkHidden("token"))
	}
	if err != nil {
		return err
	}
	for i, rule := range r.Rules {
		if slices.ContainsFunc(r.Rules[:i], func(other *Rule) bool { return other.Name == rule.Name }) {
			return fmt.Errorf("two rules are named %q", rule.Name)
		}
		if err = rule.check(); err == nil && r.Alertmanager != nil && !rule.hasEpisodes() {
			err = errors.New("an alert needs states in which it fires")
		}
		if err != nil {
			return fmt.Errorf("rule %d (%q): %w", i+1, rule.Name, err)
		}
	}
	return nil
}

func (w *Webhook) check(c *Config) (err error) {
	switch {
	case w.Parallel < 0 || w.Parallel > maxParallel:
		return fmt.Errorf("parallel must be between 1 and %d", maxParallel)
	case w.Template == "" && w.Secret == Secret{}:
		return errors.New("a webhook without a template needs a secret to sign with, such as {env: WEBHOOK_SECRET}")
	case w.Template != "":
		w.body, err = loadTemplate(c.path(w.Template))
	}
	return cmp.Or(w.URL.checkAddress(), w.Secret.checkHidden("secret"), err)
}

func (c *Config) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

// parseAddress does not repeat a bad one, which may hold a secret.
func parseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("url must be an address that begins with https:// or http://")
	}
	return address, nil
}

// readFile returns a small file's text.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return content, err
}
