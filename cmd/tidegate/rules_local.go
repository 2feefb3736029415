package main

import (
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/rules"
)

func newRulesCheckCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find the errors in a rules file, without a node",
		Long: `Print every error in a rules file with its line, and warn of rules that are valid but unlikely to
do what was meant. For standard input, name the file "-".`,
		Example: `  tidegate rules check rules.yaml
  tidegate import nginx nginx.conf | tidegate rules check --strict -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			failed := 0
			for _, path := range paths {
				if !checkRules(cmd, path, strict) {
					failed++
				}
			}
			if failed > 0 {
				return fmt.Errorf("%s failed the check", counted(failed, "file"))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

func checkRules(cmd *cobra.Command, path string, strict bool) (passed bool) {
	set, err := readRules(cmd, path)
	if err != nil {
		cmd.PrintErrln(err)
		return false
	}
	warnings := set.Warnings()
	for _, w := range warnings {
		cmd.PrintErrln("warning:", printable(w.String()))
	}
	if strict && len(warnings) > 0 {
		return false
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: ok, %s\n", set.File, counted(len(set.Rules), "rule"))
	return err == nil
}

func newRulesDocsCommand() *cobra.Command {
	return rulesReader(&cobra.Command{
		Use:   "docs",
		Short: "Write a Markdown table of the limits by plan and region",
		Long: `Write a Markdown table of the limits by plan and region, for the users of an API. It leaves out
exceptions, shadow rules, and conditions other than method, host and path.`,
		Example: "  tidegate rules docs --rules rules.yaml > limits.md",
		Args:    cobra.NoArgs,
	}, func(r *remote, _ []string, load func() (*rules.Set, error)) error {
		set, err := load()
		if err != nil {
			return err
		}
		table := set.Markdown()
		return r.print(map[string]string{"markdown": table}, func() { r.printf("%s", table) })
	})
}

func newRulesSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the rules file, for editors",
		Example: "  tidegate rules schema > rules.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), rules.Schema)
			return err
		},
	}
}

// rulesReader makes a command that loads its rules from --rules, or else from a node.
func rulesReader(cmd *cobra.Command, run func(r *remote, args []string, load func() (*rules.Set, error)) error) *cobra.Command {
	path := cmd.Flags().String("rules", "", "read `FILE`, not the rules in force on a node")
	return remoteCommand(cmd, func(r *remote, args []string) error {
		return run(r, args, func() (set *rules.Set, err error) {
			if cmd.Flags().Changed("rules") {
				return readRules(cmd, *path)
			}
			err = r.do(call{method: http.MethodGet, path: "/v1/rules"}, func(resp *http.Response) error {
				set, err = parseRules(r.base.String(), resp.Body)
				return err
			})
			return set, err
		})
	})
}

// readRules reads the named file, or standard input for "-".
func readRules(cmd *cobra.Command, path string) (*rules.Set, error) {
	if path == "-" {
		return parseRules("standard input", cmd.InOrStdin())
	}
	return readRulesFile(path)
}

func readRulesFile(path string) (*rules.Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseRules(path, file)
}

func parseRules(name string, in io.Reader) (*rules.Set, error) {
	src, err := io.ReadAll(io.LimitReader(in, rules.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return rules.Parse(name, src)
}
