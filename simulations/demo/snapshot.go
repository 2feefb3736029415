package demo

import "time"

// A Snapshot is the world at one moment.
type Snapshot struct {
	Time           time.Time     `json:"time"`
	Limit          string        `json:"limit"`      // of the demo's client; "" if its rule was removed
	PerSecond      float64       `json:"per_second"` // the same as a rate; 0 if there is none
	ExtraLatencyMS int64         `json:"extra_latency_ms"`
	Regions        []RegionState `json:"regions"`
}

// RegionState is a region's part of a Snapshot.
type RegionState struct {
	Name    string      `json:"name"`
	Traffic int64       `json:"traffic"` // requests a second, as set
	Cut     bool        `json:"cut"`
	Nodes   []NodeState `json:"nodes"`
	Counts
}

// NodeState is a node's part of a Snapshot.
type NodeState struct {
	Name     string `json:"name"`
	Up       bool   `json:"up"`
	ProxyURL string `json:"proxy_url"`
	AdminURL string `json:"admin_url"`
}

// Counts are the answers that the client has had since the start.
type Counts struct {
	Admitted uint64 `json:"admitted"`
	Refused  uint64 `json:"refused"`
	Failed   uint64 `json:"failed"`
}

// Offered is all the requests that the client made.
func (c Counts) Offered() uint64 { return c.Admitted + c.Refused + c.Failed }

// Total adds up the regions.
func (s Snapshot) Total() (total Counts) {
	for _, r := range s.Regions {
		total = Counts{total.Admitted + r.Admitted, total.Refused + r.Refused, total.Failed + r.Failed}
	}
	return total
}

// Snapshot describes the world as it is now.
func (f *Fleet) Snapshot() Snapshot {
	snapshot := Snapshot{Time: time.Now(), ExtraLatencyMS: time.Duration(f.extra.Load()).Milliseconds()}
	snapshot.Limit, snapshot.PerSecond = f.limit()
	for _, s := range f.sites {
		state := RegionState{
			Name: s.name, Traffic: s.rate.Load(), Cut: s.cut.Load(),
			Counts: Counts{s.admitted.Load(), s.refused.Load(), s.failed.Load()},
		}
		for _, m := range s.members {
			state.Nodes = append(state.Nodes, NodeState{m.name, m.life.Load() != nil, "http://" + m.proxyAddr, "http://" + m.adminAddr})
		}
		snapshot.Regions = append(snapshot.Regions, state)
	}
	return snapshot
}

// limit asks a node, since a visitor may have changed the rules.
func (f *Fleet) limit() (text string, perSecond float64) {
	for _, m := range f.members() {
		l := m.life.Load()
		if l == nil {
			continue
		}
		set, _ := l.node.Rules()
		if rule := set.Rule(trafficRule); rule != nil {
			limit := rule.Policy("", "").Limit
			if limit.Period > 0 {
				perSecond = float64(limit.Count) / limit.Period.Seconds()
			}
			return limit.String(), perSecond
		}
	}
	return "", 0
}
