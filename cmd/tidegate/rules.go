package main

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node/admin"
	"github.com/tidegate/tidegate/rules"
)

func newRulesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rules", Short: "Check, change and look back on the rules"}
	cmd.AddCommand(
		newRulesCheckCommand(),
		newRulesExplainCommand(),
		newRulesDocsCommand(),
		newRulesSchemaCommand(),
		newRulesApplyCommand(),
		newRulesGetCommand(),
		newRulesDiffCommand(),
		newRulesHistoryCommand(),
		newRulesRollbackCommand(),
	)
	return cmd
}

// A rulesEdit is the flags of a command that changes the rules.
type rulesEdit struct {
	note      string
	ifVersion uint64
}

func (e *rulesEdit) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&e.note, "note", "m", "", "say why, for the history")
	cmd.Flags().Uint64Var(&e.ifVersion, "if-version", 0, "change nothing unless version `N` is still in force")
	return cmd
}

func (e *rulesEdit) send(r *remote, c call) error {
	if r.cmd.Flags().Changed("if-version") {
		c.ifMatch = `"` + strconv.FormatUint(e.ifVersion, 10) + `"`
	}
	return show(r, c, func(change admin.RulesChange) {
		warn(r, change.Warnings)
		if !change.Changed {
			r.printf("no change: version %d is in force\n", change.Version)
			return
		}
		r.printChanges(change)
		r.printf("version %d is in force\n", change.Version)
	})
}

func (r *remote) printChanges(change admin.RulesChange) {
	for _, c := range change.Changes {
		r.printf("%s\n", c)
	}
}

func newRulesApplyCommand() *cobra.Command {
	var edit rulesEdit
	return edit.addFlags(remoteCommand(&cobra.Command{
		Use:   "apply FILE",
		Short: "Put a rules file in force in every region",
		Long: `Put a rules file in force in every region, through any node. A file with errors changes
nothing. A region without a node, or a plan without a consumer, gets a warning.`,
		Example: `  tidegate rules apply rules.yaml -m "raise the pro plan"
  tidegate rules apply rules.yaml --if-version 7`,
		Args: cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		return r.upload(args[0], func(body io.Reader) error {
			query := url.Values{"file": args, "note": {edit.note}}
			return edit.send(r, call{method: http.MethodPut, path: "/v1/rules", query: query, body: body})
		})
	}))
}

func newRulesRollbackCommand() *cobra.Command {
	var edit rulesEdit
	return edit.addFlags(remoteCommand(&cobra.Command{
		Use:     "rollback VERSION",
		Short:   "Put an earlier version's rules in force again, as a new version",
		Example: `  tidegate rules rollback 6 -m "7 refused the mobile app"`,
		Args:    cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		version, err := parseVersion(args[0])
		if err != nil {
			return err
		}
		return edit.send(r, call{method: http.MethodPost, path: "/v1/rules/rollback", body: admin.Rollback{Version: version, Note: edit.note}})
	}))
}

func parseVersion(text string) (uint64, error) {
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil || version == 0 {
		return 0, usageErrorf("%q is not a version; 'tidegate rules history' lists them", text)
	}
	return version, nil
}

func newRulesGetCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "get [VERSION]",
		Short: "Print the rules file in force, or an earlier one",
		Long:  "Print the rules file as it was applied. Its version goes to standard error.",
		Example: `  tidegate rules get > rules.yaml
  tidegate rules get 6`,
		Args: cobra.MaximumNArgs(1),
	}, func(r *remote, args []string) error {
		for _, arg := range args {
			if _, err := parseVersion(arg); err != nil {
				return err
			}
		}
		return r.do(call{method: http.MethodGet, path: "/v1/rules", query: url.Values{"version": args}}, r.printRulesFile)
	})
}

func (r *remote) printRulesFile(resp *http.Response) error {
	source, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	version, err := strconv.ParseUint(strings.Trim(resp.Header.Get("ETag"), `W/"`), 10, 64)
	if err != nil {
		return r.failure(resp)
	}
	return r.print(map[string]any{"version": version, "source": string(source)}, func() {
		r.cmd.PrintErrln("version", version)
		r.printf("%s", source)
	})
}

func newRulesDiffCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "diff FILE",
		Short: "Show what applying a rules file would change",
		Long: `Show the lines that applying a rules file would change, then what that does to each rule,
and which rules would start their counts afresh.`,
		Example: "  tidegate rules diff rules.yaml",
		Args:    cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		return r.upload(args[0], func(body io.Reader) error {
			c := call{method: http.MethodPost, path: "/v1/rules/diff", query: url.Values{"file": args}, body: body}
			return show(r, c, func(change admin.RulesChange) {
				warn(r, change.Warnings)
				if change.Diff == "" {
					r.cmd.PrintErrln("no change from version", change.Version)
					return
				}
				r.printf("%s\n", change.Diff)
				r.printChanges(change)
			})
		})
	})
}

func newRulesHistoryCommand() *cobra.Command {
	var withDiffs bool
	cmd := remoteCommand(&cobra.Command{
		Use:   "history",
		Short: "List who changed the rules, when, and how",
		Example: `  tidegate rules history
  tidegate rules history --diff`,
		Args: cobra.NoArgs,
	}, func(r *remote, _ []string) error {
		return show(r, call{method: http.MethodGet, path: "/v1/rules/history"}, func(h admin.History) {
			rows := [][]any{{"VERSION", "WHEN", "WHO", "WHAT", "NOTE"}}
			for _, rev := range h.Revisions {
				rows = append(rows, []any{rev.Version, timestamp(rev.At), rev.By, summarize(rev.Changes), rev.Note})
			}
			r.table(rows)
			for _, rev := range h.Revisions {
				if withDiffs && rev.Diff != "" {
					r.printf("\n%s", rev.Diff)
				}
			}
		})
	})
	cmd.Flags().BoolVar(&withDiffs, "diff", false, "also show the lines that each version changed")
	return cmd
}

func summarize(changes []rules.Change) string {
	const most = 3
	var parts []string
	for _, c := range changes[:min(len(changes), most)] {
		parts = append(parts, c.Kind+" "+cmp.Or(c.Rule, c.Section))
	}
	if len(changes) > most {
		parts = append(parts, strconv.Itoa(len(changes)-most)+" more")
	}
	return strings.Join(parts, ", ")
}
