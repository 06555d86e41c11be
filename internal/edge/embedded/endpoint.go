package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	// addressFile tells other processes where the lock's holder listens. It is written last, and ends with a newline.
	addressFile = "address"
	// credentialsFile has the address and the password of a server that asks for one.
	credentialsFile = "credentials"
	// olderReleaseNotice then fills the address file. An earlier release quotes it in its error. If that found an
	// address there, the server would refuse it, and it would never connect or take over again.
	olderReleaseNotice = "a newer fleetfold serves this folder and asks for credentials; use that release"
)

// Access says what a client without credentials may do.
type Access string

// The sorts of access.
const (
	Private       Access = "private"
	SubscribeOnly Access = "subscribe-only"
	Unrestricted  Access = "unrestricted"
)

// An Endpoint is how a folder's server is reached.
type Endpoint struct {
	Address string
	Access  Access
	// password lasts no longer than its process, so that a copy of the folder opens nothing.
	password string
}

// URL holds no password.
func (e Endpoint) URL() string { return "nats://" + e.Address }

// OwnerURL holds the password if a subscriber needs it.
func (e Endpoint) OwnerURL() string {
	if e.Access != Private {
		return e.URL()
	}
	return "nats://" + ownerUser + ":" + e.password + "@" + e.Address
}

// String keeps the password out of whatever prints an endpoint.
func (e Endpoint) String() string { return e.URL() }

type credentials struct {
	Address  string `json:"address"`
	Access   Access `json:"access"`
	Password string `json:"password"`
}

func (e Endpoint) announce(dir string) error {
	line := e.Address
	if e.Access != Unrestricted {
		line = olderReleaseNotice
		content, _ := json.Marshal(credentials{e.Address, e.Access, e.password}) //nolint:gosec // The file is its owner's alone.
		if err := writePrivate(filepath.Join(dir, credentialsFile), content); err != nil {
			return err
		}
	}
	return writePrivate(filepath.Join(dir, addressFile), []byte(line+"\n"))
}

// withdraw may fail, since the next server replaces the files anyway.
func withdraw(dir string) {
	for _, name := range []string{addressFile, credentialsFile, recoveryFile} {
		_ = os.Remove(filepath.Join(dir, name))
	}
}

var errStarting = errors.New("its server is still starting")

func findEndpoint(dir string) (Endpoint, error) {
	content, err := os.ReadFile(filepath.Join(dir, addressFile))
	line, complete := strings.CutSuffix(string(content), "\n")
	if err := ignoreAbsence(err); err != nil {
		return Endpoint{}, err
	}
	if !complete {
		return Endpoint{}, errStarting
	}
	if line != olderReleaseNotice {
		return Endpoint{Address: line, Access: Unrestricted}, CheckListen(line)
	}
	var found credentials
	if content, err = os.ReadFile(filepath.Join(dir, credentialsFile)); err != nil {
		return Endpoint{}, err
	}
	// The decoder's error could quote the password.
	if json.Unmarshal(content, &found) != nil {
		return Endpoint{}, fmt.Errorf("its file %q is damaged", credentialsFile)
	}
	return Endpoint{found.Address, found.Access, found.Password}, CheckListen(found.Address)
}
