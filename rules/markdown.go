package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Markdown returns a table of the limits by plan and region, for the clients of an API.
// It leaves out what they should not learn: exceptions, shadow rules, and conditions other than
// the method, host and path.
func (s *Set) Markdown() string {
	var plans []string
	for _, r := range s.Rules {
		if r.enforces() {
			plans = append(plans, r.planNames...)
		}
	}
	slices.Sort(plans)
	plans = slices.Concat([]string{""}, slices.Compact(plans))

	var b strings.Builder
	header := slices.Concat([]string{"Rule", "Applies to", "Counted per", "Region", "Limit"}, plans[1:])
	if len(plans) > 1 {
		header[4] = "Default"
	}
	writeRow(&b, header)
	b.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, r := range s.Rules {
		if r.enforces() {
			r.writeRows(&b, plans)
		}
	}
	return b.String()
}

func (r *Rule) enforces() bool {
	for v := range r.variants {
		if v.policy.Action != Shadow {
			return true
		}
	}
	return false
}

func (r *Rule) writeRows(b *strings.Builder, plans []string) {
	others := "all"
	if r.regionNames != nil {
		others = "all others"
	}
	for _, region := range slices.Concat(r.regionNames, []string{""}) {
		row := []string{r.Name, cmp.Or(r.Description, r.endpoints()), r.Key.inWords(), cmp.Or(region, others)}
		for _, plan := range plans {
			row = append(row, r.Policy(region, plan).published())
		}
		writeRow(b, row)
	}
}

func (p Policy) published() string {
	if p.Action == Shadow || p.Limit.Unlimited {
		return "unlimited"
	}
	text := p.allowance()
	if p.Limit.Calendar != NoCalendar && p.Algorithm == FixedWindow {
		text += fmt.Sprintf(" (%s)", p.Zone)
	}
	if p.Cost != (Cost{Units: 1}) {
		text += ", cost " + p.Cost.published()
	}
	if p.Scope != ScopeGlobal {
		text += ", counted per " + p.Scope.String()
	}
	return text
}

func (c Cost) published() string {
	if c.RequestHeader != "" || c.FromResponse() {
		return "varies"
	}
	return c.String()
}

func (r *Rule) endpoints() string {
	var texts []string
	for _, c := range r.match {
		text := c.describe(func(f field) bool { return f.source == fromPath || f.source == fromMethod || f.source == fromHost })
		if text != c.describe(func(field) bool { return true }) {
			text = cmp.Or(text, "any path") + " (some requests)"
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(slices.Compact(texts), "; "), "every request")
}

func (k Key) inWords() string {
	words := make([]string, len(k.parts))
	for i, part := range k.parts {
		switch part.source {
		case fromIP:
			words[i] = "address"
		case fromNone:
			words[i] = "everyone together"
		default:
			words[i] = cmp.Or(part.name, part.String())
		}
	}
	return strings.Join(words, " and ")
}

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "`", "\\`", "[", `\[`, "]", `\]`, "~", `\~`, "$", `\$`, "<", "&lt;", "&", "&amp;",
)

func writeRow(b *strings.Builder, cells []string) {
	for _, cell := range cells {
		b.WriteString("| " + markdownEscaper.Replace(strings.Join(strings.Fields(cell), " ")) + " ")
	}
	b.WriteString("|\n")
}
