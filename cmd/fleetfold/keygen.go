package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/signed"
)

var keyNames = regexp.MustCompile(`^[\w.@:/-]{1,200}$`)

func newKeygen() *cobra.Command {
	name := "fleetfold"
	cmd := &cobra.Command{
		Use:   "keygen FILE",
		Short: "Make a key for signing checkpoints",
		Long: `Write a new Ed25519 private key to FILE, for its owner alone, and the public key to FILE.pub and to standard output.
Give the first to --signing-key, and the second to whoever checks the log. Neither file is ever replaced.`,
		Example: "  fleetfold keygen signing.key --name example.com/fleet/2030",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" || args[0] == "-" {
				return errors.New("name one file to write the private key to")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			private, public, err := signed.NewKey(name)
			if err == nil {
				err = writeNew(args[0], private, 0o600)
			}
			if err != nil {
				return err
			}
			if err := writeNew(args[0]+".pub", public, 0o644); err != nil {
				return errors.Join(err, os.Remove(args[0]))
			}
			return say(cmd, "%s", public)
		},
	}
	checkedFlag(cmd, &name, "name", "NAME", "what the key is called in each signature", func(text string) error {
		if !keyNames.MatchString(text) {
			return errors.New("use up to 200 letters, digits and the characters . _ - / : @")
		}
		return nil
	})
	return cmd
}

func writeNew(path, line string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never replaced: name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
