//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tidegate/tidegate/simulations/relay"
)

// Servers under test have one core. The load, the upstream and this program have the other.
const (
	serverCore = "0"
	loadCore   = "1"
)

// A lab runs trials. After the first failure it runs no more.
type lab struct {
	options
	ctx      context.Context
	dir      string
	upstream string
	study    string
	failure  error
	close    func()
}

func openLab(ctx context.Context, o options, dir string) (*lab, error) {
	if out, err := exec.CommandContext(ctx, "taskset", "-a", "-p", "-c", loadCore, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("moving to core %s: %w\n%s", loadCore, err, out)
	}
	runtime.GOMAXPROCS(1)
	l := &lab{options: o, ctx: ctx, dir: dir}
	t := l.newTrial(nil)
	t.core, l.close = loadCore, t.end
	if _, err := exec.LookPath("nginx"); err == nil {
		l.upstream = nginx(t).addr
	} else {
		l.upstream = floor("app")(t).addr
	}
	return l, t.err
}

// A trial is one run on fresh processes. Once a step has failed, the later ones do nothing.
type trial struct {
	*lab
	quotas    []quota
	core      string
	processes []procfs.Proc
	cleanups  []func()
	err       error
}

func (l *lab) newTrial(quotas []quota) *trial {
	return &trial{lab: l, quotas: quotas, core: serverCore}
}

func (t *trial) fail(err error) { t.err = cmp.Or(t.err, err) }

func (t *trial) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

// A series is the results of one contender's runs. It has none if a program is missing.
type series[R any] struct {
	name string
	runs []R
}

// A contender is one way to limit, and how to start it.
type contender[S any] struct {
	name  string
	start func(*trial) S
}

// interleave measures each contender in turn, again and again, so that all share the machine's moods.
func interleave[S, R any](l *lab, runs int, contenders []contender[S], quotas []quota, measure func(*trial, S) R) []series[R] {
	contenders = slices.DeleteFunc(slices.Clone(contenders), func(c contender[S]) bool { return !l.only.MatchString(l.study + "/" + c.name) })
	all := make([]series[R], len(contenders))
	for run := 0; run < runs && l.failure == nil; run++ {
		for i, c := range contenders {
			all[i].name = c.name
			t := l.newTrial(quotas)
			var result R
			if subject := c.start(t); t.err == nil {
				result = measure(t, subject)
			}
			t.end()
			switch t.fail(l.ctx.Err()); {
			case t.err == nil:
				all[i].runs = append(all[i].runs, result)
				fmt.Fprintf(os.Stderr, "%s/%s: %+.5v\n", l.study, c.name, result)
			case !errors.Is(t.err, exec.ErrNotFound):
				l.failure = fmt.Errorf("%s/%s: %w", l.study, c.name, t.err)
				return nil
			}
		}
	}
	return all
}

// spread gives the least, the median and the greatest of a figure.
func (s series[R]) spread(figure func(R) float64) (least, median, most float64) {
	if len(s.runs) == 0 {
		return 0, 0, 0
	}
	values := make([]float64, len(s.runs))
	for i, r := range s.runs {
		values[i] = figure(r)
	}
	slices.Sort(values)
	n := len(values)
	return values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]
}

func (s series[R]) median(figure func(R) float64) float64 {
	_, median, _ := s.spread(figure)
	return median
}

// await waits until check has nothing to complain of.
func (t *trial) await(check func() error) {
	for deadline := time.Now().Add(30 * time.Second); t.err == nil; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if t.ctx.Err() != nil || time.Now().After(deadline) {
			t.fail(err)
		}
	}
}

// nextPort stays below the ports that the system gives to clients.
var nextPort = 20000

func freeAddr() string {
	for {
		nextPort++
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(nextPort)); err == nil {
			listener.Close()
			return listener.Addr().String()
		}
	}
}

// far returns an address from which TCP and UDP reach addr after the delay of an ocean.
func (t *trial) far(addr string) string {
	near := freeAddr()
	streams, err := net.Listen("tcp", near)
	t.fail(err)
	packets, err := net.ListenPacket("udp", near)
	t.fail(err)
	to, err := net.ResolveUDPAddr("udp", addr)
	if t.fail(err); t.err != nil {
		return near
	}
	t.cleanups = append(t.cleanups, func() { streams.Close(); packets.Close() })
	go relay.Packets(packets.(*net.UDPConn), ocean, func(_ *net.UDPAddr, data []byte) { _, _ = packets.WriteTo(data, to) })
	go func() {
		for client, err := streams.Accept(); err == nil; client, err = streams.Accept() {
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", addr); err == nil {
					defer server.Close()
					relay.Join(client, server, ocean, func() {})
				}
			}()
		}
	}()
	return near
}
