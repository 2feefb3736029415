package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

func (r *reader) addRegion(name string, nodes int) {
	r.Regions = append(r.Regions, name)
	for i := range nodes {
		r.Fleet.Members = append(r.Fleet.Members, limiter.Peer{Name: fmt.Sprintf("%s-%d", name, i+1), Region: name})
	}
}

func (r *reader) defaultRegions() {
	for _, name := range []string{"us", "eu", "ap"} {
		r.addRegion(name, 3)
	}
}

func (r *reader) regions(n *node) {
	r.Entries(n, func(name, count *node) {
		nodes := yamlfile.Parsed(r.Decoder, count, yamlfile.Between(1, MaxNodes))
		if r.Check(name, region.Check(name.Text)) && nodes != nil && len(r.Fleet.Members) <= MaxNodes {
			r.addRegion(name.Text, *nodes)
		}
	})
	if len(r.Fleet.Members) > MaxNodes || n.Kind == yamlfile.Map && len(n.Pairs) == 0 {
		r.Fail(n, "a fleet has from 1 to %d nodes", MaxNodes)
	}
}

// latency reads one-way delays, as in {us: {eu: 40ms}, other: 75ms, inside: 500us}.
func (r *reader) latency(root *node) {
	inside, other := 500*time.Microsecond, 75*time.Millisecond
	pairs := region.Latencies{"us": {"eu": 40 * time.Millisecond}, "eu": {"ap": 110 * time.Millisecond}}
	delay := duration(time.Microsecond, MaxLatency)
	entry := func(from, value *node) {
		switch from.Text {
		case "inside":
			into(r, &inside, delay)(value)
		case "other":
			into(r, &other, delay)(value)
		default:
			r.checkRegion(from)
			pairs[from.Text] = make(map[string]time.Duration)
			r.Entries(value, func(to, value *node) {
				r.checkRegion(to)
				if d := yamlfile.Parsed(r.Decoder, value, delay); d != nil {
					pairs[from.Text][to.Text] = *d
				}
			})
		}
	}
	field(r.Decoder, root, "latency", func(n *node) {
		clear(pairs)
		r.Entries(n, entry)
	})
	r.Fleet.Latency = func(from, to string) time.Duration {
		if from == to {
			return inside
		}
		return cmp.Or(pairs.Between(from, to), other)
	}
}

func (r *reader) checkRegion(name *node) {
	if !slices.ContainsFunc(r.Regions, func(full string) bool { return region.Covers(name.Text, full) }) {
		r.Check(name, yamlfile.Unknown("region", name.Text, r.Regions))
	}
}

func (r *reader) network(n *node) {
	network := &r.Fleet.Network
	r.Object(n, fields{
		"jitter":    into(r, &network.Jitter, duration(0, MaxLatency)),
		"loss":      into(r, &network.Loss, chance),
		"duplicate": into(r, &network.Duplicate, chance),
		"reorder":   into(r, &network.Reorder, chance),
	})
}

func (r *reader) membership(n *node) {
	r.Object(n, fields{
		"forget": into(r, &r.Fleet.Membership.Forget, duration(0, MaxDuration)),
		"rejoin": into(r, &r.Fleet.Membership.Rejoin, duration(0, MaxDuration)),
	})
}

func (r *reader) clocks(n *node) {
	r.Fleet.Skews = make(map[int]time.Duration)
	r.Entries(n, func(place, value *node) {
		var skew time.Duration
		into(r, &skew, clockError)(value)
		for _, i := range r.places(place) {
			r.Fleet.Skews[i] = skew
		}
	})
}

// place returns the nodes that a name stands for: one node, or those of the regions that it covers.
func (r *reader) place(name string) (nodes []int, err error) {
	known := slices.Clone(r.Regions)
	for i, member := range r.Fleet.Members {
		if member.Name == name || region.Covers(name, member.Region) {
			nodes = append(nodes, i)
		}
		known = append(known, member.Name)
	}
	if nodes == nil {
		return nil, yamlfile.Unknown("region or node", name, known)
	}
	return nodes, nil
}

// places reads a place or a list of them.
func (r *reader) places(n *node) (nodes []int) {
	r.Each(n, func(item *node) {
		if found := yamlfile.Parsed(r.Decoder, item, r.place); found != nil {
			nodes = append(nodes, *found...)
		}
	})
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// weights reads places, whose nodes all weigh the same, or a map from places to their shares.
func (r *reader) weights(n *node) []float64 {
	weights := make([]float64, len(r.Fleet.Members))
	if n.Kind != yamlfile.Map {
		for _, i := range r.places(n) {
			weights[i] = 1
		}
		return weights
	}
	r.Entries(n, func(place, value *node) {
		var share float64
		into(r, &share, weight)(value)
		nodes := r.places(place)
		for _, i := range nodes {
			weights[i] += share / float64(len(nodes))
		}
	})
	if r.Err() == nil && slices.Max(weights) < 1e-9 {
		r.Fail(n, "no place has a share")
	}
	return weights
}
