package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node/admin"
)

func newRecoverCommand() *cobra.Command {
	var sure bool
	cmd := remoteCommand(&cobra.Command{
		Use:   "recover",
		Short: "Go on from one node after the quorum is lost for good",
		Long: `Make one running node the only voter of a fleet that has lost most of its voters for good,
so that rules and consumers can change again. Changes that this node has not seen are lost.

Run it on one node only, the one with the highest rules version. Do not use it on a partition,
which ends by itself: the voters on the far side must be gone.`,
		Example: "  tidegate recover --yes --admin http://127.0.0.1:7070",
		Args:    cobra.NoArgs,
	}, func(r *remote, _ []string) error {
		if !sure {
			return usageErrorf("recovery can lose changes; give --yes if the missing voters are gone for good")
		}
		return show(r, call{method: http.MethodPost, path: "/v1/recover"}, func(status admin.Status) {
			r.printf("recovered from %s, with the rules at version %d\n", printable(status.Node), status.RulesVersion)
		})
	})
	cmd.Flags().BoolVar(&sure, "yes", false, "confirm that the missing voters are gone for good")
	return cmd
}
