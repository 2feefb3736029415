package main

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/node/admin"
)

func newKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "See and change what clients have used",
		Long: `See and change what clients have used. KEY is what the rule counts by: an address, a
consumer's name, a header's value. Commas separate the parts of a compound key, and a rule
with "key: none" takes "".`,
	}
	cmd.AddCommand(
		newBucketCommand("get", "Show what a key has used and has left", "tidegate keys get api 203.0.113.9"),
		newBucketCommand("reset", "Give a key its whole allowance back, worldwide", "tidegate keys reset login 203.0.113.9"),
		newKeysSetCommand(),
		newKeysTopCommand(),
	)
	return cmd
}

func addPlanFlag(cmd *cobra.Command, plan *string) *cobra.Command {
	cmd.Flags().StringVar(plan, "plan", "", "the key's `PLAN`, where it comes from a JWT or a trusted proxy")
	return cmd
}

func newBucketCommand(verb, short, example string) *cobra.Command {
	var bucket admin.Bucket
	return addPlanFlag(remoteCommand(&cobra.Command{
		Use: verb + " RULE KEY", Short: short, Example: "  " + example, Args: cobra.ExactArgs(2),
	}, func(r *remote, args []string) error {
		bucket.Rule, bucket.Key = args[0], args[1]
		return show(r, call{method: http.MethodPost, path: "/v1/keys/" + verb, body: bucket}, r.printKeyState)
	}), &bucket.Plan)
}

func newKeysSetCommand() *cobra.Command {
	var usage admin.Usage
	return addPlanFlag(remoteCommand(&cobra.Command{
		Use:     "set RULE KEY USED",
		Short:   "Set how much a key has used, worldwide",
		Long:    "Set how much a key has used, worldwide: to credit a customer, or to carry a quota over from another system.",
		Example: "  tidegate keys set monthly acme 42000",
		Args:    cobra.ExactArgs(3),
	}, func(r *remote, args []string) error {
		used, err := strconv.ParseInt(args[2], 10, 64)
		if err != nil || used < 0 {
			return usageErrorf("USED must be a whole number, not %q", args[2])
		}
		usage.Rule, usage.Key, usage.Used = args[0], args[1], &used
		return show(r, call{method: http.MethodPost, path: "/v1/keys/set", body: usage}, r.printKeyState)
	}), &usage.Plan)
}

func (r *remote) printKeyState(k node.KeyState) {
	wait := func(ms int64) string {
		if ms <= 0 {
			return ""
		}
		return (time.Duration((ms+999)/1000) * time.Second).String()
	}
	remaining := strconv.FormatInt(k.Remaining, 10)
	switch {
	case k.Banned:
		remaining = "banned"
	case k.Limit == "unlimited":
		remaining = ""
	}
	r.table([][]any{
		{"RULE", "KEY", "PLAN", "LIMIT", "USED", "REMAINING", "WHOLE IN", "RETRY IN"},
		{k.Rule, k.Key, k.Plan, k.Limit, k.Used, remaining, wait(k.ResetAfterMS), wait(k.RetryAfterMS)},
	})
}

func newKeysTopCommand() *cobra.Command {
	var count uint
	cmd := remoteCommand(&cobra.Command{
		Use:     "top [RULE]",
		Short:   "List the busiest clients of the whole fleet",
		Long:    "List the busiest clients of the whole fleet in the last minute or two. Counts are estimates,\nand keys that may be credentials are masked.",
		Example: "  tidegate keys top\n  tidegate keys top login -n 5",
		Args:    cobra.MaximumNArgs(1),
	}, func(r *remote, args []string) error {
		query := url.Values{"rule": args, "count": {strconv.FormatUint(uint64(count), 10)}}
		return show(r, call{method: http.MethodGet, path: "/v1/keys/top", query: query}, func(top node.Top) {
			rows := [][]any{{"RULE", "KEY", "REQUESTS", "REFUSED"}}
			for _, c := range top.Clients {
				rows = append(rows, []any{c.Rule, c.Key, c.Requests, c.Refused})
			}
			r.table(rows)
			if len(top.Missing) > 0 {
				warn(r, []string{"no answer from " + strings.Join(top.Missing, ", ")})
			}
		})
	})
	cmd.Flags().UintVarP(&count, "count", "n", 20, "how many to list")
	return cmd
}
