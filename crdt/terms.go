package crdt

import "math"

// MaxTiers bounds the regional limits of one counter.
const MaxTiers = 1024

// Terms say how to read a counter's cells. They travel with the cells, because a node that has only
// a key's hash cannot know its plan, and its rules may be a version behind.
type Terms struct {
	Algorithm uint8
	Scope     uint8
	Home      string // of a regional count: the override whose regions share it, if any
	Strict    bool
	Split     bool
	Consumer  bool
	Period    int64 // nanoseconds
	Phase     int64 // an instant at which a window begins
	Tiers     []Tier

	StrictSince int64 // rights that were lost before this instant were not this counter's
}

// A Tier is the limit in the regions that Region covers. The first tier holds where no other does.
type Tier struct {
	Region   string
	Limit    int64
	Burst    int64
	MaxDelay int64 // nanoseconds that a request may wait
}

// Encode gives the terms as a [Record] holds them. Equal terms give equal strings.
func (t Terms) Encode() string {
	var w writer
	w.uint(uint64(t.Algorithm))
	w.uint(uint64(t.Scope))
	w.string(t.Home)
	w.bool(t.Strict)
	w.bool(t.Split)
	w.bool(t.Consumer)
	w.int(t.Period)
	w.int(t.Phase)
	w.int(t.StrictSince)
	w.array(len(t.Tiers))
	for _, tier := range t.Tiers {
		w.string(tier.Region)
		w.int(tier.Limit)
		w.int(tier.Burst)
		w.int(tier.MaxDelay)
	}
	return string(w)
}

// DecodeTerms is the inverse of [Terms.Encode].
func DecodeTerms(encoded string) (Terms, error) {
	var r reader
	r.reset([]byte(encoded))
	t := Terms{
		Algorithm: uint8(r.int(0, math.MaxUint8)),
		Scope:     uint8(r.int(0, math.MaxUint8)),
		Home:      r.string(),
		Strict:    r.bool(),
		Split:     r.bool(),
		Consumer:  r.bool(),
		Period:    r.int(1, maxSpan),
		Phase:     r.int(-maxSpan, maxTime),

		StrictSince: r.int(0, maxTime),
	}
	for range r.array(1, MaxTiers) {
		t.Tiers = append(t.Tiers, Tier{
			Region:   r.string(),
			Limit:    r.int(1, MaxSpend),
			Burst:    r.int(0, MaxSpend),
			MaxDelay: r.int(0, maxSpan),
		})
	}
	return t, r.end()
}
