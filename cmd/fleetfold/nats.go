package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
)

// natsFlags say how to reach an external server.
type natsFlags struct {
	url, domain, creds, nkey, ca, cert, key string
	tlsFirst                                bool
}

func (f *natsFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "nats", "", "`URL` of an external NATS server, in place of --data; commas separate several")
	flags.StringVar(&f.creds, "nats-creds", "", "credentials `file` for --nats")
	flags.StringVar(&f.nkey, "nats-nkey", "", "NKey seed `file` for --nats")
	flags.StringVar(&f.ca, "nats-ca", "", "`file` of the authorities to trust for --nats")
	flags.StringVar(&f.cert, "nats-cert", "", "client certificate `file` for --nats")
	flags.StringVar(&f.key, "nats-key", "", "key `file` of that certificate")
	flags.BoolVar(&f.tlsFirst, "nats-tls-first", false, "begin with TLS, for a server that has handshake_first")
	checkedFlag(cmd, &f.domain, "nats-domain", "name", "JetStream domain of the store, if --nats leads to it through a leaf node", checkDomain)
}

func checkDomain(domain string) error {
	if strings.ContainsAny(domain, ".*> \t\r\n") {
		return errors.New("a domain has no dot, wildcard or space")
	}
	return nil
}

var userInfo = regexp.MustCompile(`(^|,\s*|//)[^/,]*@`)

// redactedURL leaves out passwords and tokens.
func (f *natsFlags) redactedURL() string { return userInfo.ReplaceAllString(f.url, "$1") }

// wellFormed matches one server's address, in which all that could be a secret precedes the last "@".
var wellFormed = regexp.MustCompile(`^(\w+://)?(([^/?#%]|%[[:xdigit:]]{2})*@)?([\w.-]+|\[[^@\]]+\])(:\d+)?(/[^@]*)?$`)

func (f *natsFlags) check() error {
	for server := range strings.SplitSeq(f.url, ",") {
		// The message leaves the address out, since a password could be anywhere in it.
		if !wellFormed.MatchString(strings.TrimSpace(server)) {
			return usagef("--nats takes URLs such as nats://USER:PASSWORD@HOST:4222: percent-encode any / ? # %% or comma in a password")
		}
	}
	if (f.cert == "") != (f.key == "") {
		return usagef("give --nats-cert and --nats-key together")
	}
	return nil
}

func (f *natsFlags) connect(logger *slog.Logger) (*nats.Conn, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	options := []nats.Option{
		nats.Name("fleetfold"), nats.MaxReconnects(-1), nats.NoCallbacksAfterClientClose(),
		// Otherwise two refusals, as while credentials are rotated, would close the connection for good.
		nats.IgnoreAuthErrorAbort(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn("lost the connection to NATS", "error", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { logger.Info("connected to NATS again", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("NATS reports", "error", err) }),
	}
	if f.creds != "" {
		options = append(options, nats.UserCredentials(f.creds))
	}
	if f.nkey != "" {
		option, err := nats.NkeyOptionFromSeed(f.nkey)
		if err != nil {
			return nil, fmt.Errorf("--nats-nkey: %w", err)
		}
		options = append(options, option)
	}
	if f.ca != "" {
		options = append(options, nats.RootCAs(f.ca))
	}
	if f.cert != "" {
		options = append(options, nats.ClientCert(f.cert, f.key))
	}
	if f.tlsFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	conn, err := nats.Connect(f.url, options...)
	if silent, ok := errors.AsType[*net.OpError](err); ok && silent.Op == "read" && silent.Timeout() && !f.tlsFirst {
		err = fmt.Errorf("%w: if the server has handshake_first, give --nats-tls-first", err)
	}
	if err != nil {
		// The client's own message can quote the URL.
		return nil, errors.New("connect to NATS at " + f.redactedURL() + ": " + userInfo.ReplaceAllString(err.Error(), "$1"))
	}
	return conn, nil
}
