// Package aws imports the usage plans and stage throttles of AWS API Gateway, from CloudFormation,
// SAM or the CLI's JSON.
package aws

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const maxParts = 1000 // methods, plans and throttles

type converter struct {
	*draft.Draft
	apis   map[string]*api
	plans  []*plan
	stages []*stage

	methods []*method // of all APIs
}

// Import converts templates and the output of get-usage-plans, get-usage-plan, get-stages and get-stage.
func Import(d *draft.Draft, files []source.File) error {
	docs, templated, err := source.YAML(files)
	if err != nil {
		return err
	}
	c := &converter{Draft: d, apis: map[string]*api{}}
	for _, doc := range docs {
		c.readCLI(doc)
		c.readTemplate(doc)
		if provider := doc.Get("provider", "apiGateway", "usagePlan").Or(doc.Get("provider", "usagePlan")); provider.Exists() {
			d.Gap(provider.Pos, "this is a file of the Serverless Framework; import the template that serverless package writes")
		}
	}
	if c.parts() > maxParts {
		return files[0].Start().Errorf("%w: more than %d methods, plans and throttles", source.ErrTooMuch, maxParts)
	}
	if len(c.plans)+len(c.stages) > 0 {
		d.Templated(templated)
	}
	c.requireKeys()
	for _, p := range c.plans {
		c.convertPlan(p)
	}
	for _, s := range c.stages {
		c.convertStage(s)
	}
	return nil
}

// parts gathers the methods, and counts all that makes work.
func (c *converter) parts() (n int) {
	for _, id := range slices.Sorted(maps.Keys(c.apis)) {
		c.methods = append(c.methods, c.apis[id].methods...)
		n += len(c.apis[id].stages)
	}
	for _, p := range c.plans {
		n += 1 + len(p.throttles)
	}
	for _, s := range c.stages {
		n += len(s.throttles)
	}
	return n + len(c.methods)
}

func (c *converter) api(id string) *api {
	if c.apis[id] == nil {
		c.apis[id] = &api{}
	}
	return c.apis[id]
}

func (c *converter) readCLI(doc source.Value) {
	t := &template{converter: c}
	for _, item := range doc.Get("items").Or(doc.Get("item")).Or(doc).Items() {
		switch {
		case item.Get("stageName").Exists():
			t.readStage("stage", c.api(""), item.Get("stageName"), item)
		case item.Get("throttle").Or(item.Get("quota")).Or(item.Get("apiStages")).Exists():
			t.readPlan(item.Pos, cmp.Or(item.Get("name").Text(), item.Get("usagePlanName").Text(), item.Get("id").Text(), "plan"), item)
		}
	}
}

func (a *api) described() bool { return len(a.methods) > 0 && !a.partial }

// requests returns those for the wanted methods.
func (c *converter) requests(wanted func(*method) bool) traffic.Set {
	return traffic.FirstMatch(routeTable(c.methods), wanted)
}

func needsKey(m *method) bool { return m.keyRequired }

// requireKeys refuses what AWS refused for want of a key. Where the files do not list the methods,
// that is left to the user: a guess could lock every client out.
func (c *converter) requireKeys() {
	if len(c.plans) == 0 || !slices.ContainsFunc(c.methods, needsKey) {
		return
	}
	c.Add(draft.Rule{
		At: c.plans[0].Pos, About: "these methods require an API key", Name: "key-required",
		Key: []string{"none"}, Limit: draft.Per(0, time.Second), Status: http.StatusForbidden, Body: `{"message":"Forbidden"}`,
	}, c.requests(needsKey).And(traffic.Of(traffic.Has(traffic.Consumer)).Not()))
}

// planRequests returns the requests that count against a plan.
func (c *converter) planRequests(p *plan) traffic.Set {
	requests := traffic.All()
	own := func(m *method) bool { return m.keyRequired && slices.Contains(p.apis, m.api) }
	switch {
	case len(p.apis) == 0 || slices.ContainsFunc(p.apis, func(a *api) bool { return !a.described() }):
		c.Gap(p.Pos, "these files do not say which methods require a key; the plan applies to every request that has one, and on_missing: reject refuses the others")
	case !slices.ContainsFunc(c.methods, own):
		c.Gap(p.Pos, "no method requires a key, so AWS may never have applied this plan; it applies to every request that has one")
	default:
		requests = c.requests(own)
	}
	if len(c.plans) == 1 {
		c.Note(p.Pos, "API keys are not copied into rules: load them with tidegate consumers import")
		return requests
	}
	c.Note(p.Pos, "API keys are not copied into rules: load them with tidegate consumers import, on the plan %s", draft.Slug(p.name))
	return requests.And(traffic.Of(traffic.Is(traffic.Plan, draft.Slug(p.name))))
}
