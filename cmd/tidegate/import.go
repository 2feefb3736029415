package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/rules/convert"
)

func newImportCommand() *cobra.Command {
	var names []string
	for _, g := range convert.Gateways() {
		names = append(names, g.Name)
	}
	var strict bool
	cmd := &cobra.Command{
		Use:   "import " + strings.Join(names, "|") + " FILE...",
		Short: "Convert another gateway's limits into a rules file",
		Long: `Convert another gateway's limits into a rules file, on standard output. The files together make
one configuration. A folder stands for the gateway's files in it, and - for standard input.

Whatever has no equivalent is named with its line, on standard error and in a comment.`,
		Example: `  tidegate import nginx /etc/nginx/nginx.conf > rules.yaml
  tidegate import apigee --strict apiproxy > rules.yaml
  aws apigateway get-usage-plans | tidegate import aws - > rules.yaml`,
		Args: cobra.MinimumNArgs(2),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return names, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			gateway, ok := convert.Lookup(args[0])
			if !ok {
				return usageErrorf("cannot import from %q; use one of %s", args[0], strings.Join(names, ", "))
			}
			result, err := importFiles(cmd, gateway, args[1:])
			if err != nil {
				return err
			}
			return printImport(cmd, result, strict)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail, and write no rules, if anything has no equivalent")
	return cmd
}

func importFiles(cmd *cobra.Command, gateway convert.Gateway, files []string) (*convert.Result, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	volume := filepath.VolumeName(dir)
	onVolume := func(name string) string { return filepath.ToSlash(strings.TrimPrefix(name, volume)) }
	in := convert.Input{FS: os.DirFS(volume + "/"), Dir: onVolume(dir), Stdin: cmd.InOrStdin()}
	for _, file := range files {
		in.Names = append(in.Names, onVolume(file))
	}
	// An import takes no context, and may be waiting for standard input: leave it behind on Ctrl-C.
	var result *convert.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = gateway.Import(in)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}

func printImport(cmd *cobra.Command, result *convert.Result, strict bool) error {
	for _, finding := range result.Findings {
		cmd.PrintErrln(finding)
	}
	if strict && result.Gaps() > 0 {
		return fmt.Errorf("--strict: the import is not exact (gaps: %d), so no rules were written", result.Gaps())
	}
	if _, err := cmd.OutOrStdout().Write(result.Source); err != nil {
		return err
	}
	cmd.PrintErrf("imported: rules %d, gaps %d, notes %d\n", result.Rules, result.Gaps(), len(result.Findings)-result.Gaps())
	return nil
}
