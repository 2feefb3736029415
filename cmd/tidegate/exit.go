package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitOK        = 0
	exitFailure   = 1
	exitWrongCall = 2
)

// usageError marks a wrong call that a command finds by itself. What cobra refuses before the
// command runs (flags, number of arguments) is a wrong call without it.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// execute runs the command line, prints its error, if any, and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.InitDefaultCompletionCmd()
	ran := false
	eachCommand(root, func(cmd *cobra.Command) {
		if !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runGroup
		}
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				ran = true
				return run(cmd, args)
			}
		}
	})

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	root.PrintErrln("tidegate:", err)
	if ran && !errors.As(err, new(usageError)) {
		return exitFailure
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitWrongCall
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

// runGroup runs a command that only holds others. Left to cobra, a misspelt subcommand would
// print help and succeed.
func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usageErrorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usageErrorf("unknown command %q", args[0])
}
