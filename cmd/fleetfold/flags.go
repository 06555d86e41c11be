package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetfold/fleetfold/internal/edge/render"
)

// A parsedFlag refuses a bad value while the command line is read, which makes it a usage error.
type parsedFlag[T any] struct {
	target         *T
	parse          func(string) (T, error)
	text, typeName string
}

func (f *parsedFlag[T]) String() string { return f.text }
func (f *parsedFlag[T]) Type() string   { return f.typeName }

func (f *parsedFlag[T]) Set(text string) error {
	value, err := f.parse(text)
	if err == nil {
		*f.target, f.text = value, text
	}
	return err
}

// checkedFlag adds a text flag whose default is what target holds.
func checkedFlag(cmd *cobra.Command, target *string, name, typeName, usage string, check func(string) error) {
	parse := func(text string) (string, error) { return text, check(text) }
	cmd.Flags().Var(&parsedFlag[string]{target, parse, *target, typeName}, name, usage)
}

// choiceFlag adds a flag that takes one of some words, the first being the default.
func choiceFlag[T ~string](cmd *cobra.Command, target *T, name, shorthand, usage string, choices ...T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	parse := func(text string) (T, error) {
		if !slices.Contains(words, text) {
			return "", errors.New("use one of " + strings.Join(words, ", "))
		}
		return T(text), nil
	}
	*target = choices[0]
	cmd.Flags().VarP(&parsedFlag[T]{target, parse, words[0], "string"}, name, shorthand, usage+": "+strings.Join(words, ", "))
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// durationFlag adds a flag for a span of at least a second, whose default is what target holds.
func durationFlag(cmd *cobra.Command, target *time.Duration, name, usage string) {
	parse := func(text string) (time.Duration, error) {
		if d, err := time.ParseDuration(text); err == nil && d >= time.Second {
			return d, nil
		}
		return 0, errors.New("give a duration of at least a second, such as 90s or 10m")
	}
	cmd.Flags().Var(&parsedFlag[time.Duration]{target, parse, target.String(), "duration"}, name, usage)
}

func sizeFlag(cmd *cobra.Command, target *int64, name, usage string) {
	parse := func(text string) (int64, error) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() > 0 {
			return quantity.Value(), nil
		}
		return 0, errors.New("give a size such as 500Mi or 20Gi")
	}
	cmd.Flags().Var(&parsedFlag[int64]{target, parse, "", "size"}, name, usage)
}

// A format is a value of --output.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
)

func (f *format) addFlag(cmd *cobra.Command, more ...format) {
	choiceFlag(cmd, f, "output", "o", "format", append([]format{formatTable, formatJSON, formatYAML}, more...)...)
}

// print writes a value as JSON or YAML, or else calls table.
func (f format) print(cmd *cobra.Command, value any, table func() error) error {
	switch f {
	case formatJSON:
		return render.JSON(cmd.OutOrStdout(), value)
	case formatYAML:
		return render.YAML(cmd.OutOrStdout(), value)
	}
	return table()
}

// printText is print for a value whose table is a sentence or two.
func (f format) printText(cmd *cobra.Command, value any, text string) error {
	return f.print(cmd, value, func() error { return say(cmd, "%s", text) })
}

// readFlags are those of a command that reads a store and prints what it finds.
type readFlags struct {
	storeFlags
	output format
}

func (f *readFlags) add(cmd *cobra.Command, moreFormats ...format) {
	f.storeFlags.add(cmd)
	f.output.addFlag(cmd, moreFormats...)
}

// logFlags configure the log of a command that keeps running.
type logFlags struct{ level, format string }

func (f *logFlags) add(cmd *cobra.Command) {
	choiceFlag(cmd, &f.level, "log-level", "", "least level to log", "info", "debug", "warn", "error")
	choiceFlag(cmd, &f.format, "log-format", "", "format of the log", "text", "json")
}

func (f *logFlags) logger(cmd *cobra.Command) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.level)) // The flag allows only the names of levels.
	options := &slog.HandlerOptions{Level: level}
	if f.format == "json" {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

// warnings is the log of a command that ends by itself.
func warnings(cmd *cobra.Command) *slog.Logger {
	return (&logFlags{level: "warn"}).logger(cmd)
}

func needsFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name at least one file or folder, or %q for standard input", "-")
	}
	return nil
}
