//go:build e2e && unix

package browser

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

// A terminal is a folder with the real binary, in which commands are run on a page's store.
type terminal struct {
	dir string
	env []string
}

func (s terminal) command(t testing.TB, line string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "bash", "-c", "exec "+line)
	command.Dir, command.Env = s.dir, s.env
	return command
}

// paste returns the output of a line, which must succeed.
func (s terminal) paste(t testing.TB, line string) string {
	t.Helper()
	return testhub.Output(t, s.command(t, line))
}

// serve returns the page as a process of the binary serves it.
func (s terminal) serve(p page, flags string) (page, *testhub.Process) {
	address := fmt.Sprint("127.0.0.1:", testhub.FreePorts(p.T, 1)[0])
	process := testhub.Run(p.T, s.command(p.T, "fleetfold serve --listen "+address+" "+flags))
	p.T.Cleanup(process.Kill)
	logtest.Eventually(p.T, "it listens", func() bool { process.MustRun(p.T); return strings.Contains(process.Stderr.String(), "listening") })
	p.site = &site{Server: p.Server, url: "http://" + address + "/"}
	return p, process
}

func (p page) download(selector string) string {
	p.T.Helper()
	request := logtest.Must(http.NewRequestWithContext(p.T.Context(), http.MethodGet, p.Eval(`document.querySelector(%q).href`, selector), nil))(p.T)
	response, err := http.DefaultClient.Do(request)
	logtest.Check(p.T, err)
	defer response.Body.Close()
	body := string(logtest.Must(io.ReadAll(response.Body))(p.T))
	if !strings.HasPrefix(response.Header.Get("Content-Disposition"), "attachment") {
		p.T.Fatalf("%s is no download: %s", selector, body)
	}
	return body
}

func TestThePageAgreesWithTheBinary(t *testing.T) {
	p := newPage(t, web.Options{}).on("prod")
	key := p.tellStory(start)
	shell := terminal{dir: t.TempDir()}
	shell.env = append(os.Environ(), "PATH="+shell.dir+":"+os.Getenv("PATH"), "FLEETFOLD_DATA="+p.Dir)
	testhub.Output(t, exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", shell.dir, "../../cmd/fleetfold"))

	p.run("every command that it shows works", func(p page) {
		var lines []string
		for _, view := range views {
			p.open(view)
			lines = append(lines, p.Texts(".command code")...)
		}
		slices.Sort(lines)
		if len(lines) < 3*len(views) {
			p.T.Fatalf("it shows only %q", lines)
		}
		for _, line := range slices.Compact(lines) {
			shell.paste(p.T, line)
		}
	})
	p.run("a timeline's command gives its totals", func(p page) {
		p.open("of=policy&namespace=security&name=audit-logging")
		p.expect(".row:has(.chip) .times:has(.bad)", "NonCompliant 8m40s", "NonCompliant 8m40sUnknown 20sCompliant 36m")
		table := strings.Join(strings.Fields(shell.paste(p.T, p.Texts("#timeline .command:last-child code")[0])), " ")
		if !strings.Contains(table, "audit-logging edge-2 45m 36m 8m40s") || strings.Contains(table, "signed-images") {
			p.T.Errorf("the report is %s", table)
		}
	})
	p.run("any name stays one word", func(p page) {
		for _, name := range []string{"a'; touch x; '", `$(touch x)\`, "`touch x` \"*\" ~ !!", "a\ntouch x\x1b[201~'\\\u202e", "-o"} {
			p.open("of=cluster&name=" + url.QueryEscape(name))
			line := p.Eval(`document.querySelector(".title .command code").textContent`)
			words := strings.Split(shell.paste(p.T, `printf '%s\0' `+line), "\x00")
			if !slices.Contains(words, name) || len(words) > 8 || strings.ContainsAny(line, "\n\x1b\u202e") || name == "-o" && !strings.HasSuffix(line, "-- -o") {
				p.T.Errorf("%q has the words %q", line, words)
			}
		}
	})
	p.run("the downloads are the commands' files", func(p page) {
		p.open("view=compliance")
		if p.download("#report .button") != shell.paste(p.T, p.Texts("#report code")[0]) {
			p.T.Error("the report is not the command's")
		}
		logtest.Check(p.T, os.WriteFile(filepath.Join(shell.dir, "page.zip"), []byte(p.download("#proof .button")), 0o600))
		if checked := shell.paste(p.T, "fleetfold evidence check page.zip --episodes --key '"+key+"'"); !strings.Contains(checked, "8m40s") {
			p.T.Errorf("the bundle has %s", checked)
		}
	})
	p.run("an archive is labelled", func(p page) {
		shell.paste(p.T, "fleetfold export --hub prod 'last march.jsonl'")
		p, _ = shell.serve(p.on("default"), "--archive './last march.jsonl'")
		p.open("")
		p.expect("#notices p", "Archive. This is the file last march.jsonl, and not a live hub. It ends at 2024-03-01 12:45:00 UTC")
		p.See("#connection", "Archive")
		p.expect("#attention code", "fleetfold get --archive 'last march.jsonl'")
		p.open("view=compliance")
		p.expect("#proof p", "An archive holds no checkpoint")
		p.open("view=hubs")
		shell.paste(p.T, p.Texts(".command code")[0])
	})
	p.run("a paused process is noticed", func(p page) {
		p = p.on("live", newScene(time.Now(), "a").recording())
		p.record()
		p, process := shell.serve(p, "")
		p.open("")
		p.See("#connection.good", "Following")
		process.Pause(p.T)
		p.See("#connection.bad", "Not receiving updates")
		p.See("#silence", "This was loaded at")
		p.See("#clusters", "idle")
		process.Resume(p.T)
		p.See("#connection.good", "Following")
		p.expect("#silence p")
	})
}
