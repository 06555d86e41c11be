package k8sbridge

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// digests stand in for a trimmed object when the recorder asks whether it has changed. They are no
// part of the log.
type digests struct {
	// content covers all but the noise and the resource usage.
	content [16]byte
	// usage covers a cluster's resource usage, which is sampled.
	usage [16]byte
	// revision is the resourceVersion that content leaves out, or 0 if it is not a number.
	revision uint64
}

// digest reads an object in the canonical JSON of the log, so that one which was just observed and
// one which was read back compare alike.
func digest(trimmed jsontext.Value, problem string) digests {
	d := digester{content: sha256.New(), usage: sha256.New()}
	d.content.Write([]byte(problem))
	if len(trimmed) > 0 {
		d.decoder = jsontext.NewDecoder(bytes.NewBuffer(trimmed), jsontext.AllowDuplicateNames(true))
		d.walk(d.content, "")
	}
	return digests{content: [16]byte(d.content.Sum(nil)), usage: [16]byte(d.usage.Sum(nil)), revision: d.revision}
}

// A digester ignores the decoder's errors, since its input was written as JSON by this program.
type digester struct {
	decoder        *jsontext.Decoder
	content, usage hash.Hash
	revision       uint64
}

// walk hashes the next value. section is the top-level field that it lies in.
func (d *digester) walk(into hash.Hash, section string) {
	kind := d.decoder.PeekKind()
	if kind != '{' && kind != '[' || section != "" && section != "metadata" && section != "status" {
		value, _ := d.decoder.ReadValue()
		into.Write(value)
		into.Write([]byte{','})
		return
	}
	_, _ = d.decoder.ReadToken()
	into.Write([]byte{byte(kind)})
	for next := d.decoder.PeekKind(); next != '}' && next != ']' && next != 0; next = d.decoder.PeekKind() {
		if kind == '[' {
			d.walk(into, section)
		} else {
			d.walkMember(into, section)
		}
	}
	_, _ = d.decoder.ReadToken()
	into.Write([]byte{';'})
}

func (d *digester) walkMember(into hash.Hash, section string) {
	token, _ := d.decoder.ReadToken()
	name, depth := token.String(), d.decoder.StackDepth()
	switch {
	case section == "metadata" && depth == 2 && name == "resourceVersion":
		value, _ := d.decoder.ReadValue()
		d.revision, _ = strconv.ParseUint(string(bytes.Trim(value, `"`)), 10, 64)
		return
	case section == "status" && (name == "observationTime" || name == "lastReceivedHeartbeat"):
		_ = d.decoder.SkipValue()
		return
	case section == "status" && depth == 2 && name == "resourceUsage":
		into = d.usage
	case section == "":
		section = name
	}
	into.Write([]byte(name + "\x00"))
	d.walk(into, section)
}
