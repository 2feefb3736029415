package main

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/node/admin"
)

func newStatusCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "status",
		Short: "Show a node and its fleet",
		Long: `Show a node and the fleet as that node sees it. For each peer, ROUND TRIP is the network's
delay there and back, LAG how long it has left this node's counts unconfirmed, and SKEW how
far its clock is ahead.`,
		Example: `  tidegate status
  tidegate status --admin https://edge-1.example.com:7070 --json`,
		Args: cobra.NoArgs,
	}, func(r *remote, _ []string) error {
		return show(r, call{method: http.MethodGet, path: "/v1/status"}, r.printStatus)
	})
}

func (r *remote) printStatus(s admin.Status) {
	state := "ready"
	if !s.Ready {
		state = "not ready"
	}
	if s.Shadow {
		state += ", in shadow: it refuses nothing"
	}
	r.table([][]any{
		{"node", fmt.Sprintf("%s in %s, %s", s.Node, s.Region, state)},
		{"version", s.Version},
		{"leader", cmp.Or(s.Leader, "none: traffic is served, but nothing can be changed")},
		{"rules", fmt.Sprintf("%d, at version %d", s.Rules, s.RulesVersion)},
		{"consumers", s.Consumers},
		{"blocks", s.Blocks},
		{"keys", s.Keys},
	})
	r.printf("\n")
	rows := [][]any{{"NAME", "REGION", "STATE", "ROLE", "ADDRESS", "ROUND TRIP", "LAG", "SKEW"}}
	for _, m := range s.Members {
		if m.Silent && m.State == cluster.Alive {
			m.State += ", silent"
		}
		row := []any{m.Name, m.Region, m.State, role(m, s.Leader), m.Address}
		if m.RoundTripMS > 0 {
			rows = append(rows, append(row, fmt.Sprintf("%.1fms", m.RoundTripMS), fmt.Sprintf("%.0fms", m.LagMS), fmt.Sprintf("%+.0fms", m.SkewMS)))
		} else {
			rows = append(rows, append(row, "", "", ""))
		}
	}
	r.table(rows)
	warn(r, s.Warnings)
}

func role(m node.Member, leader string) string {
	switch {
	case m.Name == leader:
		return "leader"
	case m.Voter:
		return "voter"
	}
	return "member"
}
