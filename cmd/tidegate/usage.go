package main

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node"
)

func newUsageCommand() *cobra.Command {
	var q node.UsageQuery
	var partial bool
	cmd := remoteCommand(&cobra.Command{
		Use:   "usage",
		Short: "Print what consumers have used, as CSV or JSON",
		Long: `Print what each consumer has used in the whole fleet, by period, plan, rule and region, as CSV
or JSON. Days are UTC. The present month and the 13 before it are kept.

If a node does not answer, or a region keeps some usage to itself, the report is printed with a
warning and the exit status is 1, unless --partial is given.`,
		Example: `  tidegate usage --from 2027-01 --to 2027-01 > january.csv
  tidegate usage --consumer acme --from 2027-01-15 --to 2027-02-14 --by total --json`,
		Args: cobra.NoArgs,
	}, func(r *remote, _ []string) error {
		query := url.Values{"from": {q.From}, "to": {q.To}, "by": {q.By}, "consumer": {q.Consumer}, "region": {q.Region}, "rule": {q.Rule}}
		usage, err := fetch[node.Usage](r, call{method: http.MethodGet, path: "/v1/usage", query: query, timeout: bulkTimeout})
		if err != nil {
			return err
		}
		if err := r.print(usage, func() { _ = usage.WriteCSV(&r.out) }); err != nil { // r.out keeps the error
			return err
		}
		if warn(r, usage.Gaps()); len(usage.Gaps()) > 0 && !partial {
			return errors.New("the report may lack usage; --partial accepts that")
		}
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&q.From, "from", "", "the first `DAY` or month, as 2027-01-15 or 2027-01 (the first of the month)")
	flags.StringVar(&q.To, "to", "", "the last `DAY` or month (today)")
	flags.StringVar(&q.By, "by", "month", "a line for each `PERIOD`: day, month or total")
	flags.StringVar(&q.Consumer, "consumer", "", "only this consumer")
	flags.StringVar(&q.Region, "region", "", "only what this region served")
	flags.StringVar(&q.Rule, "rule", "", "only under this rule")
	flags.BoolVar(&partial, "partial", false, "succeed even if some usage is out of reach")
	return cmd
}
