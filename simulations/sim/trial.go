package sim

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/simulations/internal/figure"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
	"github.com/tidegate/tidegate/simulations/scenario"
)

const (
	// patience is how long a trial goes on after its traffic, for the answers that are still due.
	patience = 5 * time.Second

	// stride is how many requests, or how much virtual time, may pass between two looks at the context.
	strideRequests = 1 << 14
	strideTime     = time.Second
)

// A request is a decision in the making.
type request struct {
	figure.Decision
	node    *fleet.Node
	clients int
	key     limiter.Key
	ideal   fleet.Answer
}

func (r *request) settle(answer fleet.Answer) {
	r.Admitted, r.Delay = answer.Admitted(), answer.Delay
}

// A trial is one case run with one seed.
type trial struct {
	*scenario.Case
	seed     uint64
	fleet    *fleet.Fleet
	regionOf []int
	ideal    []*fleet.Door

	sheet    *sheet // tidegate's
	rivals   []rival
	waiting  map[int]*request // for rights, by their number
	requests int
	probes   []*probe
}

// A rival is a model at work.
type rival struct {
	decide decider
	sheet  *sheet
}

func newTrial(c *scenario.Case, seed uint64) *trial {
	t := &trial{Case: c, seed: seed, fleet: fleet.New(c.Fleet, seed), sheet: newSheet(c), waiting: make(map[int]*request)}
	for _, node := range t.fleet.Nodes {
		t.regionOf = append(t.regionOf, slices.Index(c.Regions, node.Region))
	}
	t.ideal = t.idealDoors()
	if c.Compare {
		for _, m := range models {
			t.rivals = append(t.rivals, rival{m.start(t), newSheet(c)})
		}
	}
	t.scheduleFaults()
	t.observeFleet()
	return t
}

// run plays the trial to its end, and tells advance of each stretch of virtual time that it covers.
func (t *trial) run(ctx context.Context, advance func(time.Duration)) error {
	sources := make([]*source, len(t.Traffic))
	for i := range t.Traffic {
		sources[i] = newSource(&t.Traffic[i], t.random(i))
	}
	var r request
	for end := fleet.Epoch + int64(t.Duration); t.fleet.Now() < end; {
		if err := ctx.Err(); err != nil {
			return err
		}
		start := t.fleet.Now()
		stop := min(start+int64(strideTime), end)
		for range strideRequests {
			s := earliest(sources)
			if s == nil || s.next > stop {
				t.fleet.RunUntil(stop)
				break
			}
			t.fleet.RunUntil(s.next)
			if t.arrive(&r, s) {
				t.offer(&r)
			}
		}
		advance(time.Duration(t.fleet.Now() - start))
	}
	t.finish()
	return t.fleet.Err()
}

// random returns one of the trial's independent streams of random numbers. The fleet has number 0.
func (t *trial) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(t.seed, uint64(stream)+1))
}

// arrive makes r the next request of s, unless there is no node to take it.
func (t *trial) arrive(r *request, s *source) bool {
	key, index := s.take()
	node := t.readyNode(index)
	if node == nil {
		return false
	}
	now := t.fleet.Now()
	*r = request{node: node, clients: s.Clients, key: hashKey(t.seed, s.Clients, key)}
	r.Decision = figure.Decision{At: now, Region: t.regionOf[node.Index], Watched: -1, Cost: s.Cost}
	if key < figure.WatchedKeys {
		r.Watched = s.Clients*figure.WatchedKeys + key
	}
	r.ideal = t.ideal[node.Index].Decide(now, r.key, r.Cost)
	r.Ideal = r.ideal.Admitted()
	return true
}

// readyNode acts as a load balancer: it returns the node of that index or else the next that is ready.
func (t *trial) readyNode(index int) *fleet.Node {
	nodes := t.fleet.Nodes
	if nodes[index].Ready() {
		return nodes[index]
	}
	for i := range nodes {
		if node := nodes[(index+i)%len(nodes)]; node.Ready() {
			return node
		}
	}
	return nil
}

func (t *trial) offer(r *request) {
	t.requests++
	for _, rival := range t.rivals {
		rival.decide(r)
		rival.sheet.add(r)
		r.Admitted, r.Waited, r.Delay = false, 0, 0
	}
	answer := r.node.Decide(r.key, r.Cost)
	if answer.Outcome != limiter.Pending {
		t.answer(r, answer)
		return
	}
	number, waiting := t.requests, *r
	t.waiting[number] = &waiting
	r.node.Await(func(answer fleet.Answer) {
		delete(t.waiting, number)
		t.answer(&waiting, answer)
	})
}

func (t *trial) answer(r *request, answer fleet.Answer) {
	r.settle(answer)
	r.Waited = time.Duration(t.fleet.Now() - r.At)
	r.Skew = time.Duration(r.node.Now() - t.fleet.Now())
	t.sheet.add(r)
}

// finish waits for what is still open, and counts what stays so against tidegate.
func (t *trial) finish() {
	if len(t.waiting)+len(t.probes) > 0 {
		t.fleet.Run(patience)
	}
	for _, number := range slices.Sorted(maps.Keys(t.waiting)) {
		t.answer(t.waiting[number], fleet.Answer{Outcome: limiter.Unreachable})
	}
	for _, p := range t.probes {
		p.end(t.fleet)
	}
}
