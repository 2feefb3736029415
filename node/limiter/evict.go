package limiter

import "github.com/zeebo/xxh3"

const (
	// evictionSample is how many counters are compared to find the one that has used least.
	evictionSample = 16

	// overflowBuckets is how many counters of a shard, per rule, are shared by the keys that find no room.
	overflowBuckets = 4
)

// evict drops the counter that has used least of a sample. A key that has used more than half of
// its allowance stays, as does a strict one, and only a consumer displaces a consumer, so a flood of
// new keys frees nobody who is being limited.
func (s *shard) evict(now int64, self uint64, forConsumer bool) bool {
	victim, least := -1, 0.0
	for range min(evictionSample, s.entries.len) {
		s.hand = (s.hand + 1) % s.entries.len
		c := s.peek(s.hand, now, self)
		score := c.used() / c.terms.capacity
		if score > 0.5 || c.escrow != nil || c.terms.kind() == banning && score > 0 {
			continue
		}
		if c.terms.Consumer && score > 0 {
			if !forConsumer {
				continue
			}
			score++
		}
		if victim < 0 || score < least {
			victim, least = s.hand, score
		}
	}
	if victim < 0 {
		return false
	}
	s.remove(victim)
	s.evictions++
	return true
}

// openOverflow returns the counter that a key shares with others for want of room.
func (s *shard) openOverflow(id uint64, a *Allowance, t *terms) *counter {
	const inShard = 1<<(64-shardBits) - 1
	id = id&^inShard | mix(xxh3.HashString(t.encoded)^a.seed+id%overflowBuckets)&inShard
	if c, ok := s.find(id); ok {
		return c
	}
	return s.blank(id, t)
}
