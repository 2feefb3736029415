package scenario

import (
	"embed"
	"io/fs"
	"slices"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// A Group is a set of built-in scenarios that run under one name.
type Group struct {
	Name, About string
	Members     []string
}

// Groups lists every built-in scenario once.
var Groups = []Group{
	{"tour", "a short tour, beside models of the usual alternatives", []string{
		"tour-overload", "tour-shift", "tour-burst", "tour-partition",
	}},
	{"guarantees", "what tidegate promises", []string{
		"overload", "bursts", "worst-second", "under-steady", "under-poisson", "fairness", "one-node", "move", "cold-burst",
		"strict", "strict-cold", "spread", "partition-available", "partition-split", "scope", "gossip", "scale",
	}},
	{"chaos", "bad networks, crashes and wrong clocks", []string{
		"latency", "network", "links", "crash", "quota", "clock-skew", "clock-steps", "strict-chaos",
	}},
}

// Everything is the name under which all groups run.
const Everything = "all"

// Members returns the built-in scenarios that a name stands for: one, a group, or none.
func Members(name string) (members []string) {
	for _, group := range Groups {
		if name == group.Name || name == Everything {
			members = append(members, group.Members...)
		} else if slices.Contains(group.Members, name) {
			return []string{name}
		}
	}
	return members
}

// Source returns the file of a built-in scenario.
func Source(name string) ([]byte, error) { return fs.ReadFile(builtin, "builtin/"+name+".yaml") }

// Builtin returns a built-in scenario.
func Builtin(name string) (*Scenario, error) {
	src, err := Source(name)
	if err != nil {
		return nil, err
	}
	return Parse(name, src)
}
