package main

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/server"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node: a rate-limiting reverse proxy, alone or as part of a fleet.

Each flag can also be given as a variable (TIDEGATE_DATA_DIR) or as a key of the --config file
(data_dir). A flag beats a variable, and a variable beats the file. Secrets have no flag: set
TIDEGATE_TOKEN, TIDEGATE_READ_TOKEN and, in place of --secret-file, TIDEGATE_SECRET.

SIGHUP reloads the routes, the rules file, the secret file and the certificates, and reopens the
access log. SIGTERM finishes the requests in flight, hands over the counts and leaves the fleet.`,
		Example: `  # Protect an app, with no file at all
  tidegate serve --upstream http://127.0.0.1:3000 --limit 10/s

  # One of the three nodes that found a fleet
  tidegate serve --region eu --upstream http://127.0.0.1:3000 --rules rules.yaml \
    --cluster :7946 --join us.example.com:7946,ap.example.com:7946 --expect 3 --secret-file secret`,
		Args: cobra.NoArgs,
	}
	options := server.NewOptions(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := options.Resolve(); err != nil {
			return usageError{err}
		}
		return server.Run(cmd.Context(), options, version())
	}
	return cmd
}
