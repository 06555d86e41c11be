//go:build e2e

package browser

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

// TestPictures makes those of docs/images, in the folder that FLEETFOLD_E2E_PICTURES names.
func TestPictures(t *testing.T) {
	folder := os.Getenv("FLEETFOLD_E2E_PICTURES")
	if folder == "" {
		t.Skip("set FLEETFOLD_E2E_PICTURES to the folder to write to")
	}
	began := time.Now().Add(-sim.StoryLength).Truncate(time.Minute).UTC()
	p := newPage(t, web.Options{})
	p.tellStory(began)
	p.record()
	during := "&at=" + began.Add(20*time.Minute).Format(time.RFC3339)
	p.Do(chromedp.EmulateViewport(1360, 900))
	for name, query := range map[string]string{
		"timeline":   storefront + "&why=placement-cluster,,storefront,east-2,," + during,
		"cluster":    "of=cluster&name=edge-1",
		"run":        "of=run&name=checkout-v2",
		"compliance": "view=compliance",
	} {
		p.open(query)
		p.Picture(filepath.Join(folder, name+".png"))
	}
}
