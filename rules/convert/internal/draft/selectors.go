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

// A condition is a match or an except as it is written: on the line of its name, or on lines below it.
type condition struct{ inline, below string }

func conditionOf(selectors []traffic.Selector) condition {
	var entries []entry
	fields := map[traffic.Field]bool{}
	for _, s := range selectors {
		if len(s.Fields) == 0 {
			return condition{}
		}
		entries = append(entries, s.Fields)
		for field := range s.Fields {
			fields[field] = !slices.Contains(unnamedFields, field)
		}
	}
	maps.DeleteFunc(fields, func(_ traffic.Field, named bool) bool { return !named })
	// Merging is only for tidiness, and each field takes a pass over all entries.
	const maxNamed = 8
	named := slices.Sorted(maps.Keys(fields))
	for _, field := range slices.Concat(unnamedFields, named[:min(len(named), maxNamed)]) {
		entries = merge(entries, field)
	}
	if len(entries) == 1 && len(entries[0].flow()) < pageWidth-len("    except: ") {
		return condition{inline: entries[0].flow()}
	}
	var p page
	for _, e := range entries {
		p.entry(e)
	}
	return condition{below: strings.TrimSuffix(string(p.text), "\n")}
}

// anchors are the conditions of several lines that several rules have, and their names once written.
type anchors map[condition]string

func anchorsFor(conditions []condition) anchors {
	shared, seen := anchors{}, map[condition]bool{}
	for _, c := range conditions {
		if seen[c] && c.below != "" {
			shared[c] = ""
		}
		seen[c] = true
	}
	return shared
}

func (p *page) condition(rule, name string, c condition, shared anchors) {
	switch anchor, isShared := shared[c]; {
	case c.below == "":
		p.field(name, c.inline)
		return
	case anchor != "":
		p.field(name, "*"+anchor)
		return
	case isShared:
		shared[c] = strings.ReplaceAll(rule, ".", "--") + "-" + name // a name has no "--" of its own
		p.field(name, "&"+shared[c])
	default:
		p.line("    " + name + ":")
	}
	for line := range strings.SplitSeq(c.below, "\n") {
		p.line(line)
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
	for _, e := range byRest {
		e[field] = distinct(e[field])
	}
	return merged
}

func distinct(values []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(value string) bool {
		again := seen[value]
		seen[value] = true
		return again
	})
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
