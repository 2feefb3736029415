package region

import "time"

// Latencies holds one-way delays, as in {"us": {"eu": 40ms}}. A pair needs an entry in one direction only,
// and an entry for eu also serves eu-west-1.
type Latencies map[string]map[string]time.Duration

// Between returns the one-way delay from a to b by the most specific entry, or 0 if there is none.
func (l Latencies) Between(a, b string) time.Duration {
	for from := a; from != ""; from = parent(from) {
		for to := b; to != ""; to = parent(to) {
			if d, ok := l[from][to]; ok {
				return d
			}
			if d, ok := l[to][from]; ok {
				return d
			}
		}
	}
	return 0
}
