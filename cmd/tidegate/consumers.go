package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node/admin"
)

func newConsumersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "consumers", Short: "Manage the API's customers, their plans and their keys"}
	cmd.AddCommand(
		newConsumersAddCommand(),
		newConsumersSetCommand(),
		newConsumersRotateCommand(),
		newConsumersRevokeCommand(),
		newConsumersRemoveCommand(),
		newConsumersGetCommand(),
		newConsumersListCommand(),
		newConsumersImportCommand(),
	)
	return cmd
}

func consumerPath(name string) string { return "/v1/consumers/" + url.PathEscape(name) }

// oneName refuses the names that would turn a consumer's path into another.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && slices.Contains([]string{"", ".", ".."}, args[0]) {
		return fmt.Errorf("%q is not a consumer's name", args[0])
	}
	return cobra.ExactArgs(1)(cmd, args)
}

type termsFlags struct {
	plan, anchor string
	limits       []string
}

func (f *termsFlags) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.plan, "plan", "", "the consumer's `PLAN`")
	cmd.Flags().StringVar(&f.anchor, "anchor", "", "the `DATE` on which its months begin, as YYYY-MM-DD")
	cmd.Flags().StringSliceVar(&f.limits, "limit", nil, "a limit of its own, as `RULE=LIMIT`; may be repeated")
	return cmd
}

func (f *termsFlags) terms(cmd *cobra.Command) (admin.Terms, error) {
	t := admin.Terms{Limits: map[string]string{}}
	if cmd.Flags().Changed("plan") {
		t.Plan = &f.plan
	}
	if cmd.Flags().Changed("anchor") {
		t.Anchor = &f.anchor
	}
	for _, item := range f.limits {
		rule, limit, ok := strings.Cut(item, "=")
		if !ok {
			return t, usageErrorf("--limit takes RULE=LIMIT, such as api=100/minute, not %q", item)
		}
		t.Limits[rule] = limit
	}
	return t, nil
}

func (r *remote) printKey(c admin.ConsumerChange) {
	warn(r, c.Warnings)
	r.printf("%s\n", c.Key)
}

func newConsumersAddCommand() *cobra.Command {
	var flags termsFlags
	return flags.addTo(remoteCommand(&cobra.Command{
		Use:   "add NAME",
		Short: "Add a consumer and print its API key",
		Long:  "Add a consumer and print its API key, alone. Only its hash is kept, so it cannot be shown again.",
		Example: `  KEY=$(tidegate consumers add acme --plan pro)
  tidegate consumers add globex --plan pro --limit api=5000/minute --anchor 2027-01-15`,
		Args: oneName,
	}, func(r *remote, args []string) error {
		terms, err := flags.terms(r.cmd)
		if err != nil {
			return err
		}
		return show(r, call{method: http.MethodPost, path: "/v1/consumers", body: admin.NewConsumer{Name: args[0], Terms: terms}}, r.printKey)
	}))
}

func newConsumersSetCommand() *cobra.Command {
	var flags termsFlags
	cmd := flags.addTo(remoteCommand(&cobra.Command{
		Use:   "set NAME",
		Short: "Change a consumer's plan, limits or billing date",
		Long:  "Change a consumer's terms and keep what it has spent. An empty value takes a term away.",
		Example: `  tidegate consumers set acme --plan enterprise
  tidegate consumers set acme --limit monthly=2000000/month --limit api=`,
		Args: oneName,
	}, func(r *remote, args []string) error {
		terms, err := flags.terms(r.cmd)
		if err != nil {
			return err
		}
		return show(r, call{method: http.MethodPatch, path: consumerPath(args[0]), body: terms}, r.printConsumer)
	}))
	cmd.MarkFlagsOneRequired("plan", "anchor", "limit")
	return cmd
}

func newConsumersRotateCommand() *cobra.Command {
	var rotation admin.Rotation
	cmd := remoteCommand(&cobra.Command{
		Use:   "rotate NAME",
		Short: "Give a consumer a new API key and print it",
		Long: `Give a consumer a new API key and print it, alone. Its other keys stop working at once, or
after --grace. This also reinstates a revoked consumer.`,
		Example: "  tidegate consumers rotate acme --grace 7d",
		Args:    oneName,
	}, func(r *remote, args []string) error {
		return show(r, call{method: http.MethodPost, path: consumerPath(args[0]) + "/rotate", body: rotation}, r.printKey)
	})
	cmd.Flags().Var((*spanFlag)(&rotation.Grace), "grace", "how long the old keys go on working, such as 1h or 7d")
	return cmd
}

func newConsumersRevokeCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "Refuse a consumer and its keys from now on",
		Example: "  tidegate consumers revoke acme",
		Args:    oneName,
	}, func(r *remote, args []string) error {
		return show(r, call{method: http.MethodPost, path: consumerPath(args[0]) + "/revoke"}, r.printConsumer)
	})
}

func newConsumersRemoveCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:     "remove NAME",
		Short:   "Forget a consumer altogether",
		Long:    "Forget a consumer and its keys. Unlike a revoked one, an import can bring it back.",
		Example: "  tidegate consumers remove acme",
		Args:    oneName,
	}, func(r *remote, args []string) error {
		return show(r, call{method: http.MethodDelete, path: consumerPath(args[0])}, func(c admin.ConsumerChange) {
			r.printf("removed %s\n", c.Name)
		})
	})
}

func newConsumersGetCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:     "get NAME",
		Short:   "Show one consumer",
		Example: "  tidegate consumers get acme --json",
		Args:    oneName,
	}, func(r *remote, args []string) error {
		return show(r, call{method: http.MethodGet, path: consumerPath(args[0])}, r.printConsumer)
	})
}

func newConsumersListCommand() *cobra.Command {
	var plan, prefix string
	cmd := remoteCommand(&cobra.Command{
		Use:   "list",
		Short: "List the consumers by name",
		Example: `  tidegate consumers list
  tidegate consumers list --plan pro --json`,
		Args: cobra.NoArgs,
	}, func(r *remote, _ []string) error {
		query := url.Values{"plan": {plan}, "prefix": {prefix}, "limit": {strconv.Itoa(admin.MaxPage)}}
		all := admin.ConsumerPage{Consumers: []admin.Consumer{}}
		for {
			page, err := fetch[admin.ConsumerPage](r, call{method: http.MethodGet, path: "/v1/consumers", query: query})
			if err != nil {
				return err
			}
			if all.Consumers = append(all.Consumers, page.Consumers...); page.Next == "" {
				return r.print(all, func() { r.printConsumers(all.Consumers...) })
			}
			query.Set("after", page.Next)
		}
	})
	cmd.Flags().StringVar(&plan, "plan", "", "only those on this `PLAN`")
	cmd.Flags().StringVar(&prefix, "prefix", "", "only those whose name starts with `TEXT`")
	return cmd
}

func (r *remote) printConsumer(c admin.ConsumerChange) {
	warn(r, c.Warnings)
	r.printConsumers(c.Consumer)
}

func (r *remote) printConsumers(consumers ...admin.Consumer) {
	rows := [][]any{{"NAME", "PLAN", "KEYS", "ANCHOR", "LIMITS"}}
	for _, c := range consumers {
		keys := strconv.Itoa(c.KeyCount)
		if c.Revoked {
			keys = "revoked"
		}
		var limits []string
		for _, rule := range slices.Sorted(maps.Keys(c.Limits)) {
			limits = append(limits, rule+"="+c.Limits[rule].String())
		}
		rows = append(rows, []any{c.Name, c.Plan, keys, c.Anchor, strings.Join(limits, ", ")})
	}
	r.table(rows)
}

func newConsumersImportCommand() *cobra.Command {
	var replace, dryRun bool
	cmd := remoteCommand(&cobra.Command{
		Use:   "import FILE",
		Short: "Add or update consumers from a CSV or JSON file",
		Long: `Add or update consumers from CSV, a JSON array or JSON Lines. All take effect at once, and
a file with errors changes nothing. What the file leaves empty stays as it is.

  name,plan,key,key_hash,anchor,limits
  acme,pro,an-existing-key,,2027-01-15,api=5000/minute;monthly=2000000/month

Only name is required. key_hash is a key's SHA-256. Usual titles from other systems, such as
username, tier, api_key and enabled, work too; the rest are ignored with a warning.`,
		Example: `  tidegate consumers import customers.csv --dry-run
  tidegate consumers import customers.json --replace`,
		Args: cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		query := url.Values{"file": args, "replace": {strconv.FormatBool(replace)}, "dry_run": {strconv.FormatBool(dryRun)}}
		return r.upload(args[0], func(body io.Reader) error {
			return show(r, call{method: http.MethodPost, path: "/v1/consumers/import", query: query, body: body, timeout: bulkTimeout}, r.printImported)
		})
	})
	cmd.Flags().BoolVar(&replace, "replace", false, "also remove every consumer that the file lacks")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the file and change nothing")
	return cmd
}

func (r *remote) printImported(done admin.Imported) {
	warn(r, done.Warnings)
	verb := "imported"
	if done.DryRun {
		verb = "would import"
	}
	r.printf("%s %s with %s: %d added, %d updated, %d removed\n",
		verb, counted(done.Added+done.Updated, "consumer"), counted(done.Keys, "key"), done.Added, done.Updated, done.Removed)
}
