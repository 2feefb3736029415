package admin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/node"
)

var usageParameters = []string{"from", "to", "by", "consumer", "region", "rule", "format", "partial"}

func (s *Server) usage(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	for name := range query {
		// A misspelt one would give a plausible bill for the wrong period.
		if !slices.Contains(usageParameters, name) {
			return invalidf("there is no parameter %.40q; there are %s", name, strings.Join(usageParameters, ", "))
		}
	}
	format := cmp.Or(query.Get("format"), "json")
	if format != "json" && format != "csv" {
		return invalidf("format must be json or csv")
	}
	partial, err := option(r, "partial")
	if err != nil {
		return err
	}

	s.report.Lock()
	usage, err := s.node.Usage(r.Context(), node.UsageQuery{
		From: query.Get("from"), To: query.Get("to"), By: query.Get("by"),
		Consumer: query.Get("consumer"), Region: query.Get("region"), Rule: query.Get("rule"),
	})
	s.report.Unlock()
	switch {
	case errors.Is(err, node.ErrBadUsageQuery):
		return invalidf("%v", err)
	case err != nil:
		return err
	case format == "json":
		writeJSON(w, http.StatusOK, "application/json", usage)
	case len(usage.Gaps()) > 0 && !partial:
		return problemf(http.StatusServiceUnavailable, "%s; ask with partial to get the rest", strings.Join(usage.Gaps(), "; "))
	default:
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		_ = usage.WriteCSV(w) // the caller has gone
	}
	return nil
}
