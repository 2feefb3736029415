package surge

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func patient() (context.Context, context.CancelFunc) { return context.WithCancel(context.Background()) }

func TestQueueServesPlansInOrderAndShedsTheLowest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Config{Limit: 1, QueueSize: 4, MaxWait: time.Hour, Priority: []string{"pro", "free"}})
		g.Enter("", patient)
		var mu sync.Mutex
		var served, shed []string
		for _, name := range []string{"none1", "free1", "free2", "pro_1", "pro_2", "pro_3", "free3"} {
			go func() {
				_, ok := g.Enter(map[byte]string{'f': "free", 'p': "pro"}[name[0]], patient)
				mu.Lock()
				defer mu.Unlock()
				if !ok {
					shed = append(shed, name)
					return
				}
				served = append(served, name)
				g.Leave()
			}()
			synctest.Wait()
		}
		g.Leave()
		synctest.Wait()
		if want := []string{"pro_1", "pro_2", "pro_3", "free1"}; !slices.Equal(served, want) {
			t.Errorf("served %v, want %v", served, want)
		}
		if want := []string{"none1", "free2", "free3"}; !slices.Equal(shed, want) {
			t.Errorf("shed %v, want %v", shed, want)
		}
		if got, want := g.Stats(), (Stats{Limit: 1, Shed: 3}); got != want {
			t.Errorf("stats are %+v, want %+v", got, want)
		}
	})
}

func TestAWaitEnds(t *testing.T) {
	leavesAfterASecond := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.Background(), time.Second)
	}
	for name, c := range map[string]struct {
		size  int
		watch func() (context.Context, context.CancelFunc)
		want  time.Duration
	}{
		"at max_wait":            {1, patient, 2 * time.Second},
		"when the client leaves": {1, leavesAfterASecond, time.Second},
		"at once with no queue":  {0, patient, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewGate(Config{Limit: 1, QueueSize: c.size, MaxWait: 2 * time.Second})
				g.Enter("", patient)
				start := time.Now()
				if _, ok := g.Enter("", c.watch); ok || time.Since(start) != c.want {
					t.Errorf("entered: %v after %v, want to be shed after %v", ok, time.Since(start), c.want)
				}
				if s := g.Stats(); s.Queued != 0 || s.InFlight != 1 {
					t.Errorf("left behind: %+v", s)
				}
			})
		})
	}
}
