package admin

import (
	"bytes"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// A RulesChange is what a rules file does, or would do, to the rules in force.
type RulesChange struct {
	Version  uint64          `json:"version"` // in force after the call
	Changed  bool            `json:"changed"`
	Diff     string          `json:"diff,omitempty"`
	Changes  []rules.Change  `json:"changes,omitempty"`
	Warnings []rules.Problem `json:"warnings,omitempty"`
}

func (s *Server) compare(state *store.State, file string, source []byte) (RulesChange, error) {
	next, err := rules.Parse(file, source)
	if err != nil {
		return RulesChange{}, err
	}
	var regions []string
	for _, m := range s.node.Cluster().Status().Members {
		regions = append(regions, m.Region)
	}
	current, _ := s.node.Rules()
	return RulesChange{
		Version:  state.Rules.Version,
		Changed:  !bytes.Equal(source, state.Rules.Source),
		Diff:     diffFrom(state.Rules, file, source),
		Changes:  rules.Diff(current, next),
		Warnings: slices.Concat(next.Warnings(), next.UnusedOverrides(regions, state.Consumers.Plans())),
	}, nil
}

func diffFrom(old store.Revision, name string, source []byte) string {
	return string(diff.Diff(versionName(old.Version), plainText(old.Source), name, plainText(source)))
}

// plainText keeps an editor's choice of encoding and line ends out of a diff.
func plainText(source []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), source) // bad bytes are replaced
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}
