package apiserver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// A listing begins with pages of firstLimit objects. For each page, etcd goes through the keys of all
// that are left, so pages of small objects grow up to pageBytes.
const (
	firstLimit, maxLimit = 500, 2000
	pageBytes            = 4 << 20
)

// A Page is part of a consistent listing.
type Page struct {
	Objects         []*trim.Observation
	ResourceVersion string
	// Continue asks for the next page, and Limit suits that. The last has neither.
	Continue string
	Limit    int64
}

// List returns one page. A limit of 0 is that of a first page.
func (a *Client) List(ctx context.Context, e Endpoint, options metav1.ListOptions) (Page, error) {
	var fixed int64
	if known := products.Find(e.Kind); known != nil {
		fixed = known.PageSize
	}
	options.Limit = cmp.Or(fixed, options.Limit, firstLimit)
	return fetchList(ctx, e, a.read(e, options), requestTimeout)
}

// Probe returns the revision that a kind has reached on the hub.
func (a *Client) Probe(ctx context.Context, e Endpoint) (uint64, error) {
	page, err := fetchList(ctx, e, a.read(e, metav1.ListOptions{Limit: 1}).SetHeader("Accept", acceptMetadataList), pollTimeout)
	return trim.Revision(page.ResourceVersion), err
}

// fetchList decodes the answer itself, since client-go's serializers go over it again and again.
func fetchList(ctx context.Context, e Endpoint, request *rest.Request, timeout time.Duration) (Page, error) {
	body, err := fetch(ctx, request, timeout)
	if err != nil {
		return Page{}, e.explain("list", err)
	}
	var list struct {
		Kind     string              `json:"kind"`
		Metadata metav1.ListMeta     `json:"metadata"`
		Items    []*trim.Observation `json:"items"`
	}
	err = json.Unmarshal(body, &list, untyped.Lenient, json.WithUnmarshalers(json.UnmarshalFromFunc(e.observeItem)))
	if err != nil || list.Metadata.ResourceVersion == "" || list.Kind == "" || list.Kind == "Status" {
		return Page{}, cmp.Or(err, errors.New("the hub's answer is not a listing with a resourceVersion"))
	}
	page := Page{ResourceVersion: list.Metadata.ResourceVersion, Continue: list.Metadata.Continue}
	page.Objects = slices.DeleteFunc(list.Items, func(seen *trim.Observation) bool { return seen == nil })
	if page.Continue != "" {
		page.Limit = min(max(int64(len(page.Objects))*pageBytes/int64(len(body)), firstLimit), maxLimit)
	}
	return page, nil
}

// observeItem trims each object as it is decoded, so that only one is whole at a time.
func (e Endpoint) observeItem(decoder *jsontext.Decoder, seen **trim.Observation) error {
	item, err := untyped.Read(decoder)
	if o, ok := item.(untyped.Object); ok && err == nil {
		*seen = e.observeObject(o)
	}
	return err
}
