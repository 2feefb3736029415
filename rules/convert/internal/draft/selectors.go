package draft

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// An entry is a selector's fields on their way to the page.
type entry map[traffic.Field][]string

// unnamedFields are in the order in which they are written.
var unnamedFields = []traffic.Field{traffic.Host, traffic.Path, traffic.Regex, traffic.Method, traffic.IP, traffic.Consumer, traffic.Plan}

// selectors writes a match or an except, on one line if that is short.
func (p *page) selectors(name string, selectors []traffic.Selector) {
	var entries []entry
	for _, s := range selectors {
		if len(s.Fields) > 0 {
			entries = append(entries, s.Fields)
		} else if name == "match" {
			return
		}
	}
	for _, field := range unnamedFields {
		entries = merge(entries, field)
	}
	if len(entries) == 0 || len(entries) == 1 && len(entries[0].flow()) < pageWidth-len("    except: ") {
		for _, e := range entries {
			p.field(name, e.flow())
		}
		return
	}
	p.line("    " + name + ":")
	for _, e := range entries {
		p.entry(e)
	}
}

func (p *page) entry(e entry) {
	const bullet, indent = "      - ", "        "
	if flow := e.flow(); len(bullet+flow) <= pageWidth {
		p.line(bullet + flow)
		return
	}
	lead := bullet
	for pair := range slices.Chunk(e.pairs(), 2) {
		if values := e[traffic.Field(pair[0])]; len(values) > 1 && len(pair[1]) > pageWidth-24 {
			p.line(lead + pair[0] + ":")
			for _, value := range values {
				p.line(indent + "  - " + scalar(value))
			}
		} else {
			p.line(lead + pair[0] + ": " + pair[1])
		}
		lead = indent
	}
}

// merge joins the entries that differ in one field only.
func merge(entries []entry, field traffic.Field) (merged []entry) {
	byRest := map[string]entry{}
	for _, e := range entries {
		values, ok := e[field]
		if !ok {
			merged = append(merged, e)
			continue
		}
		rest := maps.Clone(e)
		delete(rest, field)
		id := rest.flow()
		if byRest[id] == nil {
			byRest[id], merged = rest, append(merged, rest)
		}
		byRest[id][field] = append(byRest[id][field], values...)
	}
	return merged
}

func (e entry) flow() string { return flowMap(e.pairs()...) }

// pairs returns the entry's names and values in turn.
func (e entry) pairs() (pairs []string) {
	for _, field := range unnamedFields {
		if values, ok := e[field]; ok {
			pairs = append(pairs, string(field), list(values))
		}
	}
	named := map[string][]string{}
	for _, field := range slices.Sorted(maps.Keys(e)) {
		if kind, name, ok := strings.Cut(string(field), "."); ok {
			named[kind] = append(named[kind], name, list(e[field]))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(named)) {
		pairs = append(pairs, kind, flowMap(named[kind]...))
	}
	return pairs
}
