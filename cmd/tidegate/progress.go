package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// A progress tells of a long task on standard error: on one line of a terminal, and otherwise in a
// line now and then. A quick task shows nothing.
type progress struct {
	stop func()

	mu       sync.Mutex
	fraction float64
	detail   string
}

func startProgress(w io.Writer, doing string) *progress {
	const clearLine = "\r\x1b[K"
	interval, before, after := 10*time.Second, "", "\n"
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		interval, before, after = 500*time.Millisecond, clearLine, ""
	}
	stopping, start := make(chan struct{}), time.Now()
	var printer sync.WaitGroup
	p := &progress{stop: func() {
		close(stopping)
		printer.Wait()
		fmt.Fprint(w, before)
	}}
	printer.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				fmt.Fprint(w, before, doing, p.describe(time.Since(start)), after)
			case <-stopping:
				return
			}
		}
	})
	return p
}

// add notes that a further fraction of the task is done.
func (p *progress) add(fraction float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fraction += fraction
}

// set notes how much of the task is done, or 0 if there is no telling.
func (p *progress) set(fraction float64, detail string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fraction, p.detail = fraction, " "+detail
}

func (p *progress) describe(elapsed time.Duration) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fraction <= 0 {
		return p.detail
	}
	left := time.Duration(float64(elapsed) * max(1/p.fraction-1, 0))
	return fmt.Sprintf("%s: %.0f%%, about %v left", p.detail, 100*p.fraction, left.Round(time.Second))
}
