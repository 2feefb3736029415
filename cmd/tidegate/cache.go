package main

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"
)

func newCacheCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: "Manage a node's cache of answers"}
	cmd.AddCommand(newCachePurgeCommand())
	return cmd
}

func newCachePurgeCommand() *cobra.Command {
	var host string
	cmd := remoteCommand(&cobra.Command{
		Use:   "purge [PATH]",
		Short: "Drop cached answers from one node",
		Long:  "Drop the cached answers whose path starts with PATH, or all of them. Each node has a cache of its own.",
		Example: `  tidegate cache purge
  tidegate cache purge /v1/products --host api.example.com`,
		Args: cobra.MaximumNArgs(1),
	}, func(r *remote, args []string) error {
		which := map[string]string{"host": host}
		for _, path := range args {
			if !strings.HasPrefix(path, "/") {
				return usageErrorf("PATH must start with a slash, unlike %q", path)
			}
			which["path"] = strings.TrimSuffix(path, "*")
		}
		type result struct {
			Purged int `json:"purged"`
		}
		return show(r, call{method: http.MethodPost, path: "/v1/cache/purge", body: which}, func(done result) {
			r.printf("purged %s\n", counted(done.Purged, "answer"))
		})
	})
	cmd.Flags().StringVar(&host, "host", "", "only answers for this `HOST`")
	return cmd
}
