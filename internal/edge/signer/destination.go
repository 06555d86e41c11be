package signer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/internal/atomicfile"
	"github.com/fleetfold/fleetfold/internal/signed"
)

// Extension ends the name of each file that a folder is sent.
const Extension = ".checkpoint"

// A Destination keeps a hub's checkpoint.
type Destination func(ctx context.Context, hub string, checkpoint signed.Published) error

// ParseDestination reads a webhook's URL, or the path of a folder.
func ParseDestination(text string) (Destination, error) {
	if text != "" && !strings.Contains(text, "://") {
		return folder(text), nil
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("give a folder, or a URL that begins with https:// or http://")
	}
	return webhook(address), nil
}

// FileName goes by the content too, so that no checkpoint ever replaces another.
func FileName(checkpoint signed.Published) string {
	sum := sha256.Sum256([]byte(checkpoint.Note))
	return fmt.Sprintf("%012d-%x%s", checkpoint.Head.Sequence, sum[:8], Extension)
}

func folder(dir string) Destination {
	return func(_ context.Context, hub string, checkpoint signed.Published) error {
		path := filepath.Join(dir, hub, FileName(checkpoint))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // A checkpoint is public.
			return err
		}
		return atomicfile.Write(path, 0o644, func(w io.Writer) error {
			_, err := io.WriteString(w, checkpoint.Note)
			return err
		})
	}
}

// A redirect would turn the POST into a GET, whose success would hide that nothing was kept.
var client = &http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// webhook names only the host in an error, since the rest of a URL may be a secret.
func webhook(address *url.URL) Destination {
	return func(ctx context.Context, hub string, checkpoint signed.Published) error {
		err := post(ctx, address, hub, checkpoint.Note)
		if failed, is := errors.AsType[*url.Error](err); is {
			err = failed.Err
		}
		if err != nil {
			return fmt.Errorf("send the checkpoint to %s: %w", address.Host, err)
		}
		return nil
	}
}

func post(ctx context.Context, address *url.URL, hub, note string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(note))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	request.Header.Set("Fleetfold-Hub", hub)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the answer has the status %d", response.StatusCode)
	}
	return nil
}
