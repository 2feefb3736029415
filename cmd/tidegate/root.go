package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidegate",
		Short: "One rate limit for an API in every region",
		Long: `tidegate is an edge rate limiter. Every node decides from its own memory and tells the
others what it spent, so a client has one allowance worldwide.`,
		Example: `  tidegate demo
  tidegate serve --upstream http://127.0.0.1:3000 --limit 10/s`,
		Version: version(),
	}
	root.SetVersionTemplate("tidegate {{.Version}}\n")
	root.AddCommand(
		newDemoCommand(),
		newServeCommand(),
		newStatusCommand(),
		newRulesCommand(),
		newConsumersCommand(),
		newKeysCommand(),
		newUsageCommand(),
		newBlockCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newRecoverCommand(),
		newCacheCommand(),
		newSimCommand(),
		newReplayCommand(),
		newImportCommand(),
		newVersionCommand(),
	)
	return root
}
