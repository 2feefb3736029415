package main

import (
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node/admin"
)

func newBlockCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "block", Short: "Keep a network or a consumer out for a while"}
	cmd.AddCommand(newBlockAddCommand(), newBlockListCommand(), newBlockRemoveCommand())
	return cmd
}

// A spanFlag is a length of time as the admin API takes it.
type spanFlag string

func (f *spanFlag) String() string { return string(*f) }
func (*spanFlag) Type() string     { return "duration" }

func (f *spanFlag) Set(text string) error {
	*f = spanFlag(text)
	_, err := admin.ParseSpan(text)
	return err
}

func newBlockAddCommand() *cobra.Command {
	block := admin.NewBlock{For: "1h"}
	cmd := remoteCommand(&cobra.Command{
		Use:   "add CIDR|CONSUMER",
		Short: "Refuse an address, a network or a consumer in every region",
		Long:  "Refuse an address, a network or a consumer in every region, whatever the rules say. The block ends by itself.",
		Example: `  tidegate block add 203.0.113.0/24 --for 1h --reason "credential stuffing"
  tidegate block add acme --for 2d`,
		Args: cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		block.Target = args[0]
		return show(r, call{method: http.MethodPost, path: "/v1/blocks", body: block}, func(b admin.BlockChange) {
			warn(r, b.Warnings)
			r.printf("blocked %s until %s\n", b.Name(), timestamp(b.Until))
		})
	})
	cmd.Flags().Var((*spanFlag)(&block.For), "for", "how long the block lasts, such as 90m or 7d")
	cmd.Flags().StringVar(&block.Reason, "reason", "", "say why, for whoever lists the blocks")
	return cmd
}

func newBlockListCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the blocks in force",
		Example: "  tidegate block list",
		Args:    cobra.NoArgs,
	}, func(r *remote, _ []string) error {
		return show(r, call{method: http.MethodGet, path: "/v1/blocks"}, func(list admin.BlockList) {
			rows := [][]any{{"BLOCKED", "UNTIL", "BY", "REASON"}}
			for _, b := range list.Blocks {
				rows = append(rows, []any{b.Name(), timestamp(b.Until), b.By, b.Reason})
			}
			r.table(rows)
		})
	})
}

func newBlockRemoveCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:     "remove CIDR|CONSUMER",
		Short:   "End a block early",
		Example: "  tidegate block remove 203.0.113.0/24",
		Args:    cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		return show(r, call{method: http.MethodDelete, path: "/v1/blocks", query: url.Values{"target": args}}, func(b admin.BlockChange) {
			warn(r, b.Warnings)
			r.printf("removed the block on %s\n", b.Name())
		})
	})
}
