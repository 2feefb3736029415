package apigee

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// An attachment is the requests for which a step runs.
type attachment struct {
	requests traffic.Set
	doubtful bool // a condition on the way was not understood, so it may run for fewer
}

func basePath(endpoint *source.Element) string {
	return strings.TrimSuffix(endpoint.Child("HTTPProxyConnection").Child("BasePath").Text(), "/")
}

// attaches reports whether a step below e runs a policy that limits.
func (c *converter) attaches(e *source.Element) bool {
	return slices.ContainsFunc(e.Find("Step"), func(step *source.Element) bool { return c.limits[step.Child("Name").Text()] })
}

func (c *converter) readEndpoint(endpoint *source.Element, base string) {
	if !c.attaches(endpoint) {
		return
	}
	all := attachment{requests: traffic.All()}
	if base != "" {
		all.requests = traffic.Of(traffic.Is(traffic.Path, base+"/*"))
	}
	c.readSteps(endpoint.Child("PreFlow"), all, base)

	// Only the first flow whose condition holds is run.
	flows, rest := endpoint.Child("Flows").All("Flow"), all
	for len(flows) > 0 && !c.attaches(flows[len(flows)-1]) {
		flows = flows[:len(flows)-1]
	}
	for _, flow := range flows {
		holds, ok := c.condition(flow.Child("Condition"), base)
		c.readSteps(flow, attachment{rest.requests.And(holds), !ok}, base)
		if ok {
			rest.requests = rest.requests.And(holds.Not())
		}
	}
	c.readSteps(endpoint.Child("PostFlow"), all, base)
	for _, rule := range append(endpoint.Find("FaultRule"), endpoint.All("DefaultFaultRule")...) {
		c.Gap(rule.Pos, "fault rules are not read; if this one changes a refusal, set response on the rule")
	}
}

func (c *converter) readSteps(flow *source.Element, within attachment, base string) {
	for _, step := range flow.Find("Step") {
		name := step.Child("Name").Text()
		if !c.limits[name] {
			continue
		}
		if !slices.Contains(flow.Child("Request").All("Step"), step) {
			c.Gap(step.Pos, "this step runs on the response, and is left out")
			continue
		}
		holds, ok := c.condition(step.Child("Condition"), base)
		c.attached[name] = append(c.attached[name], attachment{within.requests.And(holds), within.doubtful || !ok})
	}
}

// condition returns the requests for which e holds, or all of them if it is not understood.
func (c *converter) condition(e *source.Element, base string) (traffic.Set, bool) {
	if e.Text() == "" {
		return traffic.All(), true
	}
	holds, ok := traffic.Condition(e.Text(), func(term string) (traffic.Set, bool) { return comparison(term, base) })
	if !ok {
		c.Gap(e.Pos, "rules cannot express this condition; the limits under it are in shadow mode until you give them a match")
		return traffic.All(), false
	}
	return holds, true
}

var comparisonSyntax = regexp.MustCompile(`^([\w.-]+)\s*([=!~/|:]+|\s[A-Za-z]+\s)\s*(?:"([^"]*)"|(null))$`)

func comparison(term, base string) (traffic.Set, bool) {
	m := comparisonSyntax.FindStringSubmatch(term)
	if m == nil {
		return nil, false
	}
	operator, value, isNull := strings.ToLower(strings.TrimSpace(m[2])), m[3], m[4] != ""
	field, ok := traffic.FieldOf(keyPart(m[1]))
	if m[1] == "proxy.pathsuffix" {
		value = base + value
	}
	negated := slices.Contains([]string{"!=", "notequals", "isnot"}, operator)
	var holds traffic.Set
	switch {
	case !ok || field == traffic.Consumer:
		return nil, false
	case negated || slices.Contains([]string{"=", "==", ":=", "equals", "is"}, operator):
		holds = traffic.Of(traffic.Equal(field, value))
		if isNull {
			holds = traffic.Of(traffic.Has(field)).Not()
		}
	case field == traffic.Path && slices.Contains([]string{"matchespath", "likepath", "~/"}, operator):
		holds = traffic.Of(pathPattern(value))
	case field != traffic.Path && slices.Contains([]string{"matches", "like", "~"}, operator):
		holds = traffic.Of(traffic.Is(field, value))
	default:
		return nil, false
	}
	if negated {
		return holds.Not(), true
	}
	return holds, true
}

// pathPattern rewrites a pattern in which * is one segment and ** any number of them.
func pathPattern(pattern string) traffic.Selector {
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		switch {
		case segment == "**" && i == len(segments)-1:
			segments[i] = "*"
		case segment == "*":
			segments[i] = "{segment" + strconv.Itoa(i) + "}"
		}
	}
	return traffic.Is(traffic.Path, strings.Join(segments, "/"))
}
