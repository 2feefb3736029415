package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/simulations/replay"
)

type replayFlags struct {
	replay.Options
	rules, limit string
	json         bool
}

func newReplayCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "replay LOG --rules FILE",
		Short: "Show whom some rules would have refused in an access log",
		Long: `Run an access log through the real limiter, on the log's own clock, and report for each rule
whom it would have refused and the lowest limit that would have spared 99% and 99.9% of clients.

LOG is in the common or combined format or JSON lines, plain or gzip. "-" is standard input.`,
		Example: `  tidegate replay access.log --rules rules.yaml
  zcat -f access.log.1.gz access.log | tidegate replay - --limit 100/minute --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	f := cmd.Flags()
	f.StringVar(&flags.rules, "rules", "", "the rules `FILE` to try")
	f.StringVar(&flags.limit, "limit", "", "in place of a file, one limit for each address, such as 10/s")
	f.StringVar(&flags.Region, "region", "default", "the region whose overrides apply")
	f.StringVar(&flags.Host, "host", "", "the host `NAME` of the lines that have none, as in the combined format")
	f.IntVar(&flags.Top, "top", 10, "how many of the most affected clients to show for each rule")
	f.BoolVar(&flags.json, "json", false, "print JSON in place of tables")
	return cmd
}

func (f *replayFlags) ruleSet() (*rules.Set, error) {
	switch err := region.Check(f.Region); {
	case err != nil:
		return nil, usageErrorf("--region: %w", err)
	case f.Top < 0:
		return nil, usageErrorf("--top cannot be negative")
	case (f.rules == "") == (f.limit == ""):
		return nil, usageErrorf("give either --rules FILE or --limit LIMIT")
	case f.rules != "":
		return readRulesFile(f.rules)
	}
	src, err := rules.SourceForLimit(f.limit)
	if err != nil {
		return nil, usageErrorf("--limit: %w", err)
	}
	return rules.Parse("--limit", src)
}

func (f *replayFlags) run(cmd *cobra.Command, path string) error {
	set, err := f.ruleSet()
	if err != nil {
		return err
	}
	log := cmd.InOrStdin()
	if path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		log = file
	}
	progress := startProgress(cmd.ErrOrStderr(), "replaying")
	f.Progress = func(lines int) { progress.set(fractionRead(log), fmt.Sprintf("%d lines", lines)) }
	result, err := replay.Run(cmd.Context(), log, set, f.Options)
	progress.stop()
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	if result == nil {
		return err
	}
	return cmp.Or(printResult(cmd.OutOrStdout(), f.json, result, replay.WriteText), err)
}

// fractionRead returns how much of a file has been read, or 0 for a pipe.
func fractionRead(r io.Reader) float64 {
	file, ok := r.(*os.File)
	if !ok {
		return 0
	}
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	info, statErr := file.Stat()
	if seekErr != nil || statErr != nil || info.Size() == 0 {
		return 0
	}
	return float64(offset) / float64(info.Size())
}
