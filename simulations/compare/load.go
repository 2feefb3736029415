//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const inFlight = 64

// A tally is what became of a load.
type tally struct {
	sent, admitted int
	took           []time.Duration // sorted; only of a paced load
}

func (a *tally) add(b tally) {
	a.sent, a.admitted, a.took = a.sent+b.sent, a.admitted+b.admitted, append(a.took, b.took...)
}

func (a tally) latencyMS(quantile float64) float64 {
	return a.took[int(quantile*float64(len(a.took)-1))].Seconds() * 1000
}

// together runs work on so many goroutines, and adds up what they did.
func (t *trial) together(workers int, work func(worker int) (tally, error)) (total tally) {
	var mu sync.Mutex
	var running sync.WaitGroup
	for worker := 0; worker < workers && t.ctx.Err() == nil; worker++ {
		running.Go(func() {
			did, err := work(worker)
			mu.Lock()
			defer mu.Unlock()
			total.add(did)
			t.fail(err)
		})
	}
	running.Wait()
	slices.Sort(total.took)
	return total
}

// A plan says when a request is due, as a time after the start, and whether there is such a request.
type plan func(i int) (due time.Duration, ok bool)

func atOnce(count int) plan { return func(i int) (time.Duration, bool) { return 0, i < count } }

func paced(perSecond int, length time.Duration) plan {
	return func(i int) (time.Duration, bool) {
		due := time.Duration(i) * time.Second / time.Duration(perSecond)
		return due, due < length
	}
}

// send follows a plan, with at most so many requests under way. ask gets the number of the request.
func (t *trial) send(workers int, plan plan, ask asker) tally {
	var next atomic.Int64
	began := time.Now()
	return t.together(workers, func(int) (did tally, err error) {
		for err == nil {
			i := int(next.Add(1) - 1)
			due, ok := plan(i)
			if !ok {
				break
			}
			time.Sleep(time.Until(began.Add(due)))
			sent := time.Now()
			var admitted bool
			if admitted, err = ask(i); admitted {
				did.admitted++
			}
			did.sent, did.took = did.sent+1, append(did.took, time.Since(sent))
			err = cmp.Or(err, t.ctx.Err())
		}
		return did, err
	})
}

// saturate keeps inFlight requests under way, shared among the doors, going round so many keys.
func (t *trial) saturate(doors []door, keys int, length time.Duration) tally {
	if d := doors[0]; d.grpc != nil {
		ask, end := t.connect(d), time.Now().Add(length)
		return t.send(inFlight, func(int) (time.Duration, bool) { return 0, time.Now().Before(end) },
			func(i int) (bool, error) { return ask(i % keys) })
	}
	script := t.configure("wrk.lua", settings{})
	return t.together(len(doors), func(i int) (tally, error) {
		out, err := exec.CommandContext(t.ctx, "wrk", "-t1", "-c", strconv.Itoa(inFlight/len(doors)), "-d", strconv.Itoa(int(length.Seconds())),
			"-s", script, doors[i].url(), "--", strconv.Itoa(keys), doors[i].body, strconv.Itoa(i*keys/len(doors)),
			strconv.FormatBool(doors[i].reconnects)).CombinedOutput()
		var sent, refused, failed int
		if _, result, _ := strings.Cut(string(out), "\nresult "); err == nil {
			_, err = fmt.Sscan(result, &sent, &refused, &failed)
		}
		if err == nil && failed > 0 {
			err = fmt.Errorf("%d requests failed", failed)
		}
		if err != nil {
			err = fmt.Errorf("wrk: %w\n%s", err, out)
		}
		return tally{sent: sent, admitted: sent - refused}, err
	})
}

// expect fails the trial unless the load was all admitted, or all refused.
func (t *trial) expect(admitted bool, did tally) {
	if did.sent == 0 || admitted && did.admitted != did.sent || !admitted && did.admitted != 0 {
		t.fail(fmt.Errorf("%d of %d requests were admitted", did.admitted, did.sent))
	}
}
