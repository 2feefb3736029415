package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tidegate/tidegate/simulations/demo"
)

func newDemoCommand() *cobra.Command {
	var length time.Duration
	var verbose bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run three regions on this machine, with distance and traffic",
		Long: `Run real nodes in three regions on free loopback ports, with ocean delays between them, an
app behind them and a client that asks for three times its limit. The demo shows what each
region admits, prints commands to try, and leaves nothing behind.`,
		Example: "  tidegate demo\n  tidegate demo --duration 10s",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if length < 0 {
				return usageErrorf("--duration cannot be negative")
			}
			config := demo.Config{Version: version()}
			if verbose {
				config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			}
			cmd.PrintErrln("Starting the fleet...")
			return runDemo(cmd.Context(), config, length, cmd.OutOrStdout())
		},
	}
	cmd.Flags().DurationVar(&length, "duration", 0, "stop after this long (by default, at Ctrl-C)")
	cmd.Flags().BoolVar(&verbose, "verbose", false, "show the nodes' logs")
	return cmd
}

func runDemo(ctx context.Context, config demo.Config, length time.Duration, out io.Writer) error {
	// A closed window or pipe also ends the demo in good order, so that its files are removed.
	// SIGPIPE cannot say so, since a killed node's sockets raise it too.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	fleet, err := demo.Start(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	if length > 0 {
		ctx, stop = context.WithTimeout(ctx, length)
		defer stop()
	}

	began := fleet.Snapshot()
	fmt.Fprint(out, fleet.Introduction(programName()))
	err = fleet.Watch(ctx, out, config.Logger == nil && canRedraw(out))
	if errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	fmt.Fprint(out, "\n", demo.Summary(began, fleet.Snapshot()))
	return errors.Join(err, fleet.Close())
}

// programName is how the user can call this program again.
func programName() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/tidegate"
	}
	return os.Args[0]
}

func canRedraw(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
