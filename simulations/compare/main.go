//go:build linux

// Compare measures tidegate beside other rate limiters on this machine, over loopback. It needs two
// cores, taskset and wrk; a peer that is not on PATH is shown as not measured.
//
//	go run ./simulations/compare -write docs/performance.md
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

// options are the flags.
type options struct {
	binary string
	runs   int
	length time.Duration
	only   *regexp.Regexp
	write  string
}

// A study is one table of the results.
type study struct {
	name string
	run  func(*lab) table
}

var studies = []study{
	{"forward", costOf("Forward a request", never, forwarders())},
	{"refuse", costOf("Refuse a request", always, refusers())},
	{"connect", costOf("Forward on a new connection", never, reconnecting(proxies()))},
	{"grpc", costOf("A decision over gRPC", never, grpcDeciders())},
	{"check", costOf("A decision over HTTP", never, httpDeciders())},
	{"fleet", costOfAFleet},
	{"memory", memory},
	{"tail", tail},
	{"accuracy", accuracy},
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.StringVar(&o.binary, "tidegate", "", "the `binary` to measure; by default it is built from the checkout")
	flag.IntVar(&o.runs, "runs", 5, "runs of each case, interleaved")
	flag.DurationVar(&o.length, "length", 2*time.Second, "the length of a run")
	flag.StringVar(&o.write, "write", "", "a Markdown `file` whose tables to replace; the chart goes beside it")
	flag.Func("only", "run only the cases whose study/contender matches this `regexp`", func(s string) (err error) {
		o.only, err = regexp.Compile(s)
		return err
	})
	floor := flag.String("floor", "", "serve as a floor; for the comparison's own use")
	flag.Parse()

	var err error
	if *floor != "" {
		err = serveFloor(*floor, flag.Arg(0), flag.Arg(1))
	} else {
		err = compare(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func compare(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "tidegate-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.binary == "" {
		o.binary = filepath.Join(dir, "tidegate")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", o.binary, "./cmd/tidegate").CombinedOutput(); err != nil {
			return fmt.Errorf("building tidegate: %w\n%s", err, out)
		}
	}
	l, err := openLab(ctx, o, dir)
	if err != nil {
		return err
	}
	defer l.close()

	results := map[string]table{}
	for _, s := range studies {
		l.study = s.name
		if t := s.run(l); len(t.rows) > 0 {
			results[s.name] = t
			fmt.Printf("%s\n\n%s\n", t.title, t.markdown())
		}
		if l.failure != nil {
			return l.failure
		}
	}
	if o.write == "" {
		return nil
	}
	return publish(o.write, results)
}
