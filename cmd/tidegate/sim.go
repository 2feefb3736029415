package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/simulations/report"
	"github.com/tidegate/tidegate/simulations/scenario"
	"github.com/tidegate/tidegate/simulations/sim"
)

type simFlags struct {
	sim.Options
	cases            []string
	json, list, show bool
	report, plot     string
}

func newSimCommand() *cobra.Command {
	var flags simFlags
	cmd := &cobra.Command{
		Use:   "sim [SCENARIO|FILE]...",
		Short: "Run the real limiter in a simulated fleet, beside an ideal one",
		Long: `Run scenarios on a virtual clock and network, and compare what the fleet admits with what one
central limiter admits of the same requests. One seed always gives the same result.

With no argument this runs a short tour. The exit status is 1 if a scenario's bound is broken.`,
		Example: `  tidegate sim
  tidegate sim --list
  tidegate sim overload --case limit=100/s --case algorithm=token-bucket --seeds 5
  tidegate sim tour-partition --show > mine.yaml && tidegate sim mine.yaml --report mine.html`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"tour"}
			}
			switch {
			case flags.list:
				return listScenarios(cmd.OutOrStdout())
			case flags.show:
				return showScenario(cmd.OutOrStdout(), args)
			case cmd.Flags().Changed("seeds") && (flags.Seeds < 1 || flags.Seeds > scenario.MaxSeeds):
				return usageErrorf("--seeds must be from 1 to %d", scenario.MaxSeeds)
			}
			return flags.run(cmd, args)
		},
	}
	f := cmd.Flags()
	f.Uint64Var(&flags.Seed, "seed", 1, "the first seed")
	f.IntVar(&flags.Seeds, "seeds", 0, "how many seeds to run each case with (default: as the scenario says)")
	f.StringArrayVar(&flags.cases, "case", nil, "run only the cases of a sweep with this `NAME=VALUE`; may be repeated")
	f.BoolVar(&flags.json, "json", false, "print JSON in place of tables")
	f.StringVar(&flags.report, "report", "", "also write a web page with plots to `FILE.html`")
	f.StringVar(&flags.plot, "plot", "", "also write a plot of the first case to `FILE.svg`")
	f.BoolVar(&flags.list, "list", false, "list the built-in scenarios")
	f.BoolVar(&flags.show, "show", false, "print a built-in scenario's file, to start your own from")
	return cmd
}

func (f *simFlags) run(cmd *cobra.Command, names []string) error {
	scenarios, err := loadScenarios(names)
	if err != nil {
		return err
	}
	if scenarios, err = scenario.Narrow(scenarios, f.cases); err != nil {
		return usageErrorf("--case: %w", err)
	}
	// A long run must not be lost for want of a place to write to.
	for _, path := range []string{f.report, f.plot} {
		if slices.ContainsFunc(names, func(name string) bool { return sameFile(name, path) }) {
			return usageErrorf("%s is a scenario of this run, and would be overwritten", path)
		}
		if err := writeOutput(path, os.O_APPEND, func(io.Writer) error { return nil }); err != nil {
			return err
		}
	}
	progress := startProgress(cmd.ErrOrStderr(), "simulating")
	f.Progress = progress.add
	result, err := sim.Run(cmd.Context(), scenarios, f.Options)
	progress.stop()
	if err != nil {
		return err
	}
	err = cmp.Or(
		printResult(cmd.OutOrStdout(), f.json, result, report.Text),
		writeOutput(f.report, os.O_TRUNC, func(w io.Writer) error { return report.HTML(w, result) }),
		writeOutput(f.plot, os.O_TRUNC, func(w io.Writer) error { return report.Plot(w, result.Scenarios[0].Cases[0]) }),
	)
	if err == nil && result.Broken > 0 {
		err = fmt.Errorf("%d of %d bounds broken", result.Broken, result.Bounds)
	}
	return err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// printResult prints a result as JSON, or else as text does.
func printResult[R any](w io.Writer, asJSON bool, result R, text func(io.Writer, R) error) error {
	if !asJSON {
		return text(w, result)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// writeOutput writes the file that a flag names, if it names one.
func writeOutput(path string, mode int, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func loadScenarios(names []string) (scenarios []*scenario.Scenario, err error) {
	for _, name := range names {
		load, members := scenario.Builtin, scenario.Members(name)
		if members == nil {
			load, members = scenario.ReadFile, []string{name}
		}
		for _, member := range members {
			s, err := load(member)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, usageErrorf("%q is neither a file nor a built-in scenario; --list shows those", name)
			} else if err != nil {
				return nil, err
			}
			scenarios = append(scenarios, s)
		}
	}
	return scenarios, nil
}

func listScenarios(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, group := range scenario.Groups {
		fmt.Fprintf(out, "%s: %s\n", group.Name, group.About)
		for _, name := range group.Members {
			s, err := scenario.Builtin(name)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "  %s\t%3d x %d\t%s\n", name, len(s.Cases), s.Cases[0].Seeds, s.About)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "Run a scenario, a group, or %q. The numbers are cases x seeds.\n", scenario.Everything)
	return out.Flush()
}

func showScenario(w io.Writer, names []string) error {
	if !slices.Equal(scenario.Members(names[0]), names) {
		return usageErrorf("--show needs the name of one built-in scenario, not %q; --list shows them", strings.Join(names, " "))
	}
	src, err := scenario.Source(names[0])
	if err == nil {
		_, err = w.Write(src)
	}
	return err
}
