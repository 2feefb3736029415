package surge

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var seeds = flag.Uint64("seeds", 1, "how many trials of each upstream to run")

// service is an upstream with so many workers. Beyond them it queues, or fails at once.
type service struct {
	workers int
	work    time.Duration
	varied  bool    // work takes an exponentially distributed time
	rejects bool    // instead of queueing
	flaky   float64 // the share of requests that fail at any load
	pauses  bool    // for a tenth of every two seconds
	jitters bool    // for a fifth of a second now and then, answers are held up on their way back
}

const pauseEvery, pause = 2 * time.Second, 200 * time.Millisecond

func (s service) capacity() float64 {
	if s.pauses {
		return float64(s.workers) / s.work.Seconds() * (1 - pause.Seconds()/pauseEvery.Seconds())
	}
	return float64(s.workers) / s.work.Seconds()
}

// phase is a stretch of Poisson traffic at a multiple of the first capacity.
type phase struct {
	service
	load   float64
	length time.Duration

	good, shed int
	top        []time.Duration // latencies of the top plan; an hour if it failed
}

func (p *phase) goodput() float64 {
	return float64(p.good) / p.length.Seconds() / p.capacity() / (1 - p.flaky)
}

func (p *phase) p99() time.Duration {
	slices.Sort(p.top)
	return p.top[len(p.top)*99/100]
}

// trial runs the real gate on a virtual clock.
type trial struct {
	gate *Gate
	seed uint64

	mu      sync.Mutex
	rand    *rand.Rand
	now     *phase
	busy    int
	backlog []chan struct{}
}

func runTrial(seed uint64, phases ...*phase) {
	tr := &trial{
		gate: NewGate(Config{QueueSize: 1000, MaxWait: time.Second, Priority: []string{"pro"}}),
		seed: seed,
		rand: rand.New(rand.NewPCG(seed, 2)),
	}
	arrivals, capacity := rand.New(rand.NewPCG(seed, 4)), phases[0].capacity()
	var requests sync.WaitGroup
	for _, p := range phases {
		tr.mu.Lock()
		tr.now = p
		tr.mu.Unlock()
		for end := time.Now().Add(p.length); time.Now().Before(end); {
			time.Sleep(time.Duration(arrivals.ExpFloat64() / (p.load * capacity) * float64(time.Second)))
			plan := "free"
			if arrivals.Float64() < 0.2/p.load { // the top plan always asks for a fifth of capacity
				plan = "pro"
			}
			requests.Go(func() { tr.request(p, plan) })
		}
	}
	requests.Wait()
}

func (tr *trial) request(began *phase, plan string) {
	start := time.Now()
	ticket, entered := tr.gate.Enter(plan, patient)
	ok, flaked := false, false
	if entered {
		// Those let in together arrive apart, or the scheduler would decide the trial's outcome.
		time.Sleep(time.Duration(start.Nanosecond() % 10_007))
		ok, flaked = tr.serve()
		tr.gate.Answered(ticket, !ok)
		tr.gate.Leave()
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	latency := time.Since(start)
	if ok {
		tr.now.good++
	} else if !flaked {
		began.shed++
		latency = time.Hour
	}
	if plan == "pro" {
		began.top = append(began.top, latency)
	}
}

func (tr *trial) serve() (ok, flaked bool) {
	tr.mu.Lock()
	s, turn := tr.now.service, make(chan struct{})
	if s.rejects && tr.busy >= s.workers {
		tr.mu.Unlock()
		time.Sleep(time.Millisecond)
		return false, false
	}
	if flaked = tr.rand.Float64() < s.flaky; s.varied {
		s.work = time.Duration(tr.rand.ExpFloat64() * float64(s.work))
	}
	tr.backlog = append(tr.backlog, turn)
	tr.startWork(0)
	<-turn
	time.Sleep(s.work)
	if s.pauses {
		time.Sleep(time.Until(time.Now().Truncate(pauseEvery).Add(pause)))
	}
	tr.mu.Lock()
	tr.startWork(1)
	if fate := rand.New(rand.NewPCG(tr.seed, uint64(time.Now().UnixMilli()/200))); s.jitters && fate.IntN(5) == 0 {
		time.Sleep(time.Duration(3 * fate.Float64() * float64(s.work)))
	}
	return !flaked, flaked
}

// startWork gives free workers the backlog, and unlocks.
func (tr *trial) startWork(finished int) {
	defer tr.mu.Unlock()
	for tr.busy -= finished; len(tr.backlog) > 0 && tr.busy < tr.now.workers; tr.busy++ {
		close(tr.backlog[0])
		tr.backlog = tr.backlog[1:]
	}
}

// A surge of five times capacity, then capacity halves, then all is calm again.
func TestAutoFindsCapacity(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct{ whole, half service }{
		"loses workers":  {service{workers: 8, work: 20 * ms}, service{workers: 4, work: 20 * ms}},
		"slows down":     {service{workers: 8, work: 20 * ms}, service{workers: 8, work: 40 * ms}},
		"is small":       {service{workers: 4, work: 25 * ms}, service{workers: 2, work: 25 * ms}},
		"is large":       {service{workers: 100, work: 200 * ms}, service{workers: 50, work: 200 * ms}},
		"varies":         {service{workers: 16, work: 40 * ms, varied: true}, service{workers: 8, work: 40 * ms, varied: true}},
		"is also flaky":  {service{workers: 16, work: 40 * ms, flaky: 0.1}, service{workers: 8, work: 40 * ms, flaky: 0.1}},
		"pauses":         {service{workers: 32, work: 40 * ms, pauses: true}, service{workers: 16, work: 40 * ms, pauses: true}},
		"jitters":        {service{workers: 16, work: 40 * ms, jitters: true}, service{workers: 8, work: 40 * ms, jitters: true}},
		"rejects excess": {service{workers: 20, work: 50 * ms, rejects: true}, service{workers: 10, work: 50 * ms, rejects: true}},
	} {
		if testing.Short() && name != "loses workers" {
			continue // one upstream is enough to find a race
		}
		for seed := range *seeds {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { checkSurge(t, seed, c.whole, c.half) })
			})
		}
	}
}

func checkSurge(t *testing.T, seed uint64, whole, half service) {
	unaligned := time.Duration(seed%10) * 370 * time.Millisecond // so that capacity halves at any point of a probe
	starting := &phase{service: whole, load: 0.3, length: 5 * time.Second}
	calm := &phase{service: whole, load: 0.3, length: 10 * time.Second}
	surge := &phase{service: whole, load: 5, length: 20*time.Second + unaligned}
	halved := &phase{service: half, load: 5, length: 20 * time.Second}
	recovering := &phase{service: whole, load: 0.6, length: 10 * time.Second}
	after := &phase{service: whole, load: 0.6, length: 5 * time.Second}
	runTrial(seed, starting, calm, surge, halved, recovering, after)

	if calm.shed > 0 && !calm.rejects {
		t.Errorf("%d requests were shed before the surge", calm.shed)
	}
	for _, p := range []*phase{surge, halved} {
		unloaded := float64(calm.p99()) * float64(p.work) / float64(whole.work)
		ratio := float64(p.p99()) / unloaded
		t.Logf("%d workers of %v: goodput %.3f of capacity, top plan's p99 %.2f times unloaded", p.workers, p.work, p.goodput(), ratio)
		if p.goodput() < 0.9 || ratio > 3 {
			t.Error("want goodput of 0.9 or more, and a p99 within 3 times")
		}
	}
	if total := after.good + after.shed; after.shed*50 > total || (!after.rejects && (after.shed > 0 || after.p99() > 3*calm.p99())) {
		t.Errorf("10s after the surge, %d of %d failed and p99 is %v", after.shed, total, after.p99())
	}
}
