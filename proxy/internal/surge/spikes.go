package surge

const (
	spiking      = 1.25 // times the latency that the limit can explain
	spikeWindows = 12   // a spike that lasts longer is a loss of capacity
	slackMemory  = 0.99 // the share of slack that is left after a window
	maxPatience  = 2    // windows
)

// spikes learns whether an upstream's latency jumps and comes back by itself,
// as it does with a lossy network or a garbage collector.
//
// While it lasts, such a spike looks just like a loss of capacity. The first is
// therefore taken for one. Each that passes earns the upstream slack: later
// spikes are waited out, and the limit has room for the answers that are held up.
type spikes struct {
	slack float64 // from 0 to 1

	last   sample // the last that was not waited out
	before sample // the last before the spike that is on
	age    int    // of that spike in windows; 0 if there is none
}

// sample is the outcome of a window.
type sample struct {
	latency   estimate
	limit     float64
	saturated bool
}

// spikesFrom reports whether latency has risen by more than the limit explains.
func (s sample) spikesFrom(earlier sample) bool {
	return earlier.limit > 0 && s.latency.atLeast() > spiking*earlier.latency.mean*max(1, s.limit/earlier.limit)
}

// asGoodAs reports whether the upstream does all that it did earlier.
func (s sample) asGoodAs(earlier sample) bool {
	if earlier.saturated {
		return s.limit/s.latency.mean > 0.9*earlier.limit/earlier.latency.mean
	}
	return !s.saturated && s.latency.mean < spiking*earlier.latency.mean
}

func (s *spikes) patience() int { return int(s.slack*maxPatience + 0.5) }

// waitOut takes note of a window, and reports whether the limit should ignore it.
func (s *spikes) waitOut(now sample) bool {
	s.slack *= slackMemory
	high := now.spikesFrom(s.last)
	switch {
	case s.age == 0 && high:
		s.age, s.before = 1, s.last
	case s.age == 0:
	case now.asGoodAs(s.before):
		s.age, s.slack = 0, (1+s.slack)/2
	default:
		s.age = (s.age + 1) % spikeWindows
	}
	if high && s.age > 0 && s.age <= s.patience() {
		return true
	}
	s.last = now
	return false
}
