package sim

import (
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/simulations/internal/fleet"
	"github.com/tidegate/tidegate/simulations/scenario"
)

const exhausted = math.MaxInt64

// A source makes the requests of one stream.
type source struct {
	*scenario.Stream
	random *rand.Rand
	shares []float64 // the running sum of the weights, up to 1

	next   int64 // the true time of the next request
	turn   int
	inTurn float64 // seconds from the start of the turn to the next request
	key    int
	spot   float64
}

func newSource(stream *scenario.Stream, random *rand.Rand) *source {
	s := &source{Stream: stream, random: random, spot: random.Float64()}
	var sum float64
	for _, weight := range stream.Weights {
		sum += weight
		s.shares = append(s.shares, sum)
	}
	for i := range s.shares {
		s.shares[i] /= sum
	}
	s.inTurn = random.Float64() / s.Rate
	s.schedule()
	return s
}

// take returns the key and the node of the next request, and moves on to the one after.
func (s *source) take() (key, node int) {
	if s.Poisson {
		s.key, s.spot = s.random.IntN(s.Keys), s.random.Float64()
		s.inTurn += s.random.ExpFloat64() / s.Rate
	} else {
		// Steps of the golden ratio follow the weights closely and never fall into a cycle, which
		// would hand every free token to the same node.
		s.key, s.spot = (s.key+1)%s.Keys, fraction(s.spot+math.Phi)
		s.inTurn += 1 / s.Rate
	}
	s.schedule()
	spot := s.spot
	if s.Sticky {
		spot = fraction(float64(s.key) * math.Phi)
	}
	return s.key, sort.Search(len(s.shares), func(i int) bool { return s.shares[i] > spot })
}

func (s *source) schedule() {
	for ; s.turn < s.Times(); s.turn++ {
		start, end := s.Turn(s.turn)
		length := (end - start).Seconds()
		if s.inTurn < length {
			s.next = fleet.Epoch + int64(start) + int64(s.inTurn*float64(time.Second))
			return
		}
		s.inTurn -= length
	}
	s.next = exhausted
}

func fraction(x float64) float64 { return x - math.Floor(x) }

// earliest returns the source whose request comes next, or nil when there are no more.
func earliest(sources []*source) *source {
	var first *source
	for _, s := range sources {
		if s.next != exhausted && (first == nil || s.next < first.next) {
			first = s
		}
	}
	return first
}

// hashKey stands in for a node's keyed hash. It is the finaliser of SplitMix64, so no two keys of a
// run collide.
func hashKey(seed uint64, clients, key int) limiter.Key {
	x := seed*0x9e3779b97f4a7c15 + uint64(clients)<<32 + uint64(key)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return limiter.Key(x ^ x>>31)
}
