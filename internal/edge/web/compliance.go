package web

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay/report"
)

type episodeList struct {
	report.Header
	Notes []string   `json:"notes" jsonschema_description:"What the report rests on, as the command prints it."`
	Items []*episode `json:"items" jsonschema_description:"The open ones first, and then the newest."`
	// Unmatched keeps a mistyped name from reading as a clean record.
	Unmatched bool `json:"unmatched,omitzero" jsonschema_description:"Whether the policy or the cluster that was asked for has no row in the span."`
	More      bool `json:"more" jsonschema_description:"Whether there are others beyond the limit."`
}

type complianceSums struct {
	Notes    []string `json:"notes" jsonschema_description:"The report's sums, as the command prints them."`
	Episodes int      `json:"episodes" jsonschema_description:"How many the search finds."`
}

type episode struct {
	Namespace string `json:"namespace"`
	Policy    string `json:"policy"`
	Cluster   string `json:"cluster"`
	report.Episode
	OpenedMarks []string `json:"openedMarks,omitempty" jsonschema_description:"Why that time may not be the one of a change on the hub."`
	ClosedMarks []string `json:"closedMarks,omitempty" jsonschema_description:"The same, and who disabled or deleted the policy."`
}

func (r *request) complianceOptions() report.ComplianceOptions {
	options := report.ComplianceOptions{
		Options: report.Options{From: r.from, To: r.to}, Policy: events.NamespacedName{Namespace: r.query.Namespace, Name: r.query.Name}, Episodes: r.episodes,
	}
	if r.query.Cluster != "" {
		options.Clusters = []string{r.query.Cluster}
	}
	return options
}

// compliance refuses, as the command does, a range that is not all decided on.
func (r *request) compliance(ctx context.Context, latest int) (report.ComplianceReport, error) {
	r.past.Lenient = false
	options := r.complianceOptions()
	options.Latest = latest
	return report.Compliance(ctx, r.log, options)
}

func (r *request) findsRow(row *report.ComplianceRow) bool {
	return r.finds(events.QualifiedName(row.Namespace, row.Policy)) || r.finds(row.Cluster)
}

// sums are a question of their own, since they take every pair.
func (*Site) sums(ctx context.Context, r *request) (complianceSums, error) {
	r.episodes = true
	result, err := r.compliance(ctx, 0)
	sums := complianceSums{Notes: render.EpisodeSummary(result)}
	for i := range result.Rows {
		if r.findsRow(&result.Rows[i]) {
			sums.Episodes += len(result.Rows[i].Episodes)
		}
	}
	return sums, err
}

func (*Site) episodes(ctx context.Context, r *request) (episodeList, error) {
	r.episodes = true
	latest := r.limit + 1
	if r.search != "" {
		latest = 0
	}
	result, err := r.compliance(ctx, latest)
	if err != nil {
		return episodeList{}, err
	}
	list := episodeList{Header: result.Header, Notes: render.ReportNotes(result.Header)}
	list.Unmatched = len(result.Rows) == 0 && (r.query.Name != "" || r.query.Cluster != "")
	var open, closed []*episode
	for _, row := range result.Rows {
		if !r.findsRow(&row) {
			continue
		}
		for _, e := range row.Episodes {
			found := &episode{Namespace: row.Namespace, Policy: row.Policy, Cluster: row.Cluster, Episode: e, OpenedMarks: render.Marks(e.Opened)}
			if e.Closed == nil {
				open = append(open, found)
			} else {
				closed, found.ClosedMarks = append(closed, found), render.Marks(*e.Closed)
			}
		}
	}
	newestFirst := func(a, b *episode) int {
		return cmp.Or(cmp.Compare(b.Opened.Fact, a.Opened.Fact), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Policy, b.Policy))
	}
	slices.SortFunc(open, newestFirst)
	slices.SortFunc(closed, newestFirst)
	found := len(open) + len(closed)
	list.Items, list.More = append(open, closed...)[:min(found, r.limit)], found > r.limit
	return list, nil
}

func (*Site) report(ctx context.Context, r *request) (file, error) {
	result, err := r.compliance(ctx, 0)
	if err != nil {
		return file{}, err
	}
	sheet := func() render.Sheet {
		sheet := render.ComplianceOrEpisodes(result, r.episodes)
		sheet.Provenance = true
		return sheet
	}
	f := file{name: "compliance-" + result.Hub + ".", contentType: "application/json"}
	f.write = func(_ context.Context, w io.Writer) error {
		switch r.format {
		case "html":
			return sheet().HTML(w)
		case "csv":
			return sheet().CSV(w)
		case "oscal":
			return render.OSCAL(w, result)
		}
		return render.JSON(w, result)
	}
	switch r.format {
	case "html", "csv":
		f.name, f.contentType = f.name+r.format, "text/"+r.format+"; charset=utf-8"
	case "oscal":
		f.name += "oscal.json"
	default:
		f.name += "json"
	}
	return f, nil
}
