// Tidegate is an edge rate limiter for APIs that are served from several regions.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish; a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, newRootCommand()))
}
