package sim

import (
	"time"

	"github.com/tidegate/tidegate/simulations/internal/fleet"
	"github.com/tidegate/tidegate/simulations/scenario"
)

// unsavedTime is how much of its latest spend a node loses when it restarts from its disk.
const unsavedTime = time.Second

func (t *trial) scheduleFaults() {
	for _, event := range t.Events {
		nodes := make([]*fleet.Node, len(event.Nodes))
		for i, index := range event.Nodes {
			nodes[i] = t.fleet.Nodes[index]
		}
		for turn := range event.Times() {
			start, end := event.Turn(turn)
			if event.Fault == scenario.Restart {
				t.fleet.After(max(start-unsavedTime, 0), func() { each(nodes, (*fleet.Node).Save) })
			}
			t.fleet.After(start, func() {
				if undo := t.strike(event, nodes); end < t.Duration {
					t.fleet.After(end-start, undo)
				}
			})
		}
	}
}

func (t *trial) strike(event scenario.Event, nodes []*fleet.Node) (undo func()) {
	switch event.Fault {
	case scenario.Partition, scenario.Mute:
		return t.fleet.Partition(nodes, event.Fault == scenario.Mute)
	case scenario.Crash, scenario.Restart:
		each(nodes, (*fleet.Node).Crash)
		return func() { each(nodes, (*fleet.Node).Start) }
	case scenario.Clock:
		each(nodes, func(n *fleet.Node) { n.StepClock(event.By) })
		return func() { each(nodes, func(n *fleet.Node) { n.StepClock(-event.By) }) }
	default:
		each(nodes, func(n *fleet.Node) { t.fleet.SetOnRoster(n, false) })
		return func() { each(nodes, func(n *fleet.Node) { t.fleet.SetOnRoster(n, true) }) }
	}
}

func each(nodes []*fleet.Node, do func(*fleet.Node)) {
	for _, node := range nodes {
		do(node)
	}
}
