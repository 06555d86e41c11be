package signed

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	logtest.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestKeysAndCheckpointsAreReadAsPeopleSaveThem(t *testing.T) {
	private, public, err := NewKey("a")
	logtest.Check(t, err)
	want := Checkpoint{Origin: Origin{Log: uuid.New(), After: 3, Fork: "x1"}, Size: 4, Root: [32]byte{1}}
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, save := range map[string]func(string) string{
		"as written": func(text string) string { return text },
		"cut out":    strings.TrimSpace,
		"Notepad":    func(text string) string { return "\uFEFF" + crlf(text) },
		"pasted":     func(text string) string { return "\n  " + strings.ReplaceAll(text, "\n", " \n  ") + "\n" },
		"PowerShell": func(text string) string {
			return logtest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text)))(t)
		},
	} {
		signers := logtest.Must(SigningKeys([]string{saved(t, save(private+"\n"))}))(t)
		keys := logtest.Must(PublicKeys([]string{public, saved(t, save("# 2030\n\n"+public+"\n"))}))(t)
		text := logtest.Must(ReadFile(saved(t, save(string(logtest.Must(note.Sign(&note.Note{Text: want.text()}, signers...))(t))))))(t)
		if got, err := Open(text, keys); err != nil || got.text() != want.text() || got.Fact() != 7 || !strings.HasPrefix(public, got.Signers[0]+"+") {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestABadKeyIsNamedAndNeverShown(t *testing.T) {
	private, public, err := NewKey("a")
	logtest.Check(t, err)
	publicErr := func(source string) error { _, err := PublicKeys([]string{source}); return err }
	privateErr := func(path string) error { _, err := SigningKeys([]string{path}); return err }
	for want, err := range map[string]error{
		"the key is a private key": publicErr(private),
		"file is a private key":    publicErr(saved(t, private)),
		"neither a whole public":   publicErr(public[:len(public)-3]),
		"not a public key":         publicErr(saved(t, "ssh-ed25519 AAAA")),
		"holds no key":             publicErr(saved(t, "# none")),
		"more than 64 KiB":         publicErr(saved(t, strings.Repeat("a", 1<<20))),
		"is not a private key":     privateErr(saved(t, private[:len(private)-3])),
		"the path of its file":     privateErr(private),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), private[len(private)-20:len(private)-4]) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyAKnownKeysWordCounts(t *testing.T) {
	private, public, err := NewKey("a")
	logtest.Check(t, err)
	_, other, err := NewKey("a")
	logtest.Check(t, err)
	sign := func(text string) string {
		return string(logtest.Must(note.Sign(&note.Note{Text: text}, logtest.Must(note.NewSigner(private))(t)))(t))
	}
	sound := Checkpoint{Origin: Origin{Log: uuid.New()}, Size: 40}.text()
	for _, c := range []struct {
		text, key string
		want      error
	}{
		{sign(sound), public, nil},
		{sign(sound + "an extension\n"), public, nil},
		{sign(sound), other, ErrNotSigned},
		{strings.Replace(sign(sound), "\n40\n", "\n41\n", 1), public, ErrNotSigned},
		{sound, public, errNotCheckpoint},
		{sign(strings.Replace(sound, "fleetfold/", "other/", 1)), public, errNotCheckpoint},
		{sign(strings.Replace(sound, "\n40\n", "/after/18446744073709551615\n40\n", 1)), public, errNotCheckpoint},
	} {
		if _, err := Open(c.text, logtest.Must(PublicKeys([]string{c.key}))(t)); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v, for\n%s", err, c.want, c.text)
		}
	}
}
