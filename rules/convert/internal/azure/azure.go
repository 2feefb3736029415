// Package azure imports the rate-limit and quota policies of Azure API Management.
package azure

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const maxPolicies = 500 // limits and conditions

type converter struct {
	*draft.Draft
	variables map[string]string      // as set by set-variable
	charged   map[string]traffic.Set // by count
}

// A branch is the requests that reach a part of a policy.
type branch struct {
	requests traffic.Set
	doubtful bool // a condition on the way was not understood, so it may be fewer
}

// Import converts policy documents, fragments or single elements.
func Import(d *draft.Draft, files []source.File) error {
	c := &converter{Draft: d, charged: map[string]traffic.Set{}}
	for _, f := range files {
		elements, err := source.XML(source.File{Name: f.Name, Text: wellFormed(f.Text)})
		if err != nil {
			return err
		}
		root := &source.Element{Children: elements}
		if countLimits(root)+len(root.Find("when")) > maxPolicies {
			return f.Start().Errorf("%w: more than %d limits and conditions", source.ErrTooMuch, maxPolicies)
		}
		if countLimits(root) == 0 {
			continue
		}
		if len(files) > 1 {
			d.Gap(f.Start(), "a policy does not say which API it is for, so its rules apply to every request; give them a match")
		}
		c.variables = map[string]string{}
		c.block(root, branch{requests: traffic.All()})
	}
	return nil
}

var limitPolicies = []string{
	"rate-limit", "rate-limit-by-key", "quota", "quota-by-key", "limit-concurrency", "llm-token-limit", "azure-openai-token-limit",
}

func countLimits(e *source.Element) (n int) {
	for _, name := range limitPolicies {
		n += len(e.Find(name))
	}
	return n
}

func (c *converter) block(parent *source.Element, b branch) {
	for _, e := range parent.Children {
		switch name := strings.ToLower(e.Name); {
		case name == "choose":
			c.choose(e, b)
		case name == "set-variable":
			c.setVariable(e)
		case name == "base" && parent.Is("inbound"):
			c.Note(e.Pos, "the limits of the enclosing product or API are not in this file")
		case name == "include-fragment":
			c.Gap(e.Pos, "any limits in the fragment %.60s are missing unless you import its file too", e.Attr("fragment-id"))
		case name == "on-error":
			for _, answer := range append(e.Find("return-response"), e.All("set-status")...) {
				c.Gap(answer.Pos, "on-error is not read; if this changes a refusal, set response on the rule")
			}
		case strings.HasSuffix(name, "token-limit"):
			c.Gap(e.Pos, "%s is not converted; for a budget of tokens, use cost: {response_json: usage.total_tokens}", name)
		case name == "limit-concurrency":
			c.concurrency(e, b)
			c.block(e, b)
		case slices.Contains(limitPolicies, name):
			c.limit(e, b)
		default:
			c.block(e, b)
		}
	}
}

// setVariable remembers a value. One that differs from branch to branch is not known.
func (c *converter) setVariable(e *source.Element) {
	name, value := e.Attr("name"), e.Attr("value")
	if earlier, ok := c.variables[name]; ok && earlier != value {
		value = ""
	}
	c.variables[name] = value
}

func (c *converter) choose(e *source.Element, b branch) {
	remaining := countLimits(e)
	for _, option := range e.Children {
		taken := b
		if option.Is("when") && remaining > 0 {
			expr, _ := code(option.Attr("condition"))
			if holds, ok := traffic.Condition(expr, requestTerm); ok {
				taken.requests, b.requests = b.requests.And(holds), b.requests.And(holds.Not())
			} else {
				c.Gap(option.Pos, "rules cannot express this condition; the limits that depend on it are in shadow mode until you give them a match")
				taken.doubtful, b.doubtful = true, true
			}
		}
		remaining -= countLimits(option)
		c.block(option, taken)
	}
}
