package replay

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"
)

// WriteText writes a report for people to read.
func WriteText(w io.Writer, r *Report) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(out, "%d requests from %s to %s UTC\n", r.Requests, r.From.Format(time.DateTime), r.To.Format(time.DateTime))
	fmt.Fprintf(out, "Refused: %s. Delayed: %s.", share(r.Refused, r.Requests), share(r.Delayed, r.Requests))
	if r.Rejected > 0 {
		fmt.Fprintf(out, " Turned away for their key: %s.", share(r.Rejected, r.Requests))
	}
	fmt.Fprint(out, "\n\nrule\tlimit\trequests\trefused\tdelayed\tclients\tclients refused\n")
	for _, rule := range r.Rules {
		name := rule.Name
		if rule.Shadow {
			name += " (shadow)"
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\t%d\t%d\t%s\n", name, rule.Limit, rule.Requests,
			share(rule.Refused, rule.Requests), rule.Delayed, rule.Clients, share(rule.ClientsRefused, rule.Clients))
	}
	for _, rule := range r.Rules {
		writeRule(out, rule)
	}
	if r.Unreadable.Count > 0 || len(r.Notes) > 0 {
		fmt.Fprintln(out)
	}
	if r.Unreadable.Count > 0 {
		fmt.Fprintf(out, "Skipped %d of %d lines. For example, %v\n", r.Unreadable.Count, r.Lines, r.Unreadable)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(out, note)
	}
	return out.Flush()
}

func writeRule(out io.Writer, rule RuleReport) {
	if len(rule.Spare) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n", rule.Name)
	for _, spare := range rule.Spare {
		fmt.Fprintf(out, "  Lowest limit that spares %v%% of clients%s: %s", spare.Percent, onPlan(spare.Plan), spare.Limit)
		if spare.Burst > 0 {
			fmt.Fprintf(out, " with burst %d", spare.Burst)
		}
		fmt.Fprintln(out)
	}
	if len(rule.Top) > 0 {
		fmt.Fprint(out, "\n  most affected\trequests\trefused\tdelayed\tspared by\n")
	}
	for _, c := range rule.Top {
		fmt.Fprintf(out, "  %s%s\t%d\t%s\t%d\t%s\n", cmp.Or(printable(c.Client), "(everyone)"), onPlan(c.Plan),
			c.Requests, share(c.Refused, c.Requests), c.Delayed, c.Needs)
	}
}

func onPlan(plan string) string {
	if plan == "" {
		return ""
	}
	return " on plan " + printable(plan)
}

func share(part, whole int) string {
	if part == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%.3g%%)", part, 100*float64(part)/float64(whole))
}

// printable keeps a log's text from steering the terminal.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
