package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// trimToken drops the line break of one that was read from a file.
func trimToken(token string) string { return strings.TrimRight(token, "\r\n") }

// checkToken trims a flag's token. It refuses an empty one, as a failed read of a file leaves, since that would let everybody in.
func checkToken(cmd *cobra.Command, name string, token *string) error {
	*token = trimToken(*token)
	_, inEnvironment := os.LookupEnv(variableOf(name))
	if flag := cmd.Flags().Lookup(name); flag != nil && strings.TrimSpace(*token) == "" && (flag.Changed || inEnvironment) {
		return usagef("--%s or %s is empty: give a secret, or leave it out", name, variableOf(name))
	}
	return nil
}
