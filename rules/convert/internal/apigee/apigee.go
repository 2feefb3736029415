// Package apigee imports SpikeArrest and Quota policies, and the proxy endpoints that attach them.
package apigee

import (
	"cmp"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const maxFlows = 2000

type converter struct {
	*draft.Draft
	attached map[string][]attachment // by the policy's name
	limits   map[string]bool         // the names of the policies that limit
}

// Import converts policies. Without the file of a proxy endpoint, they apply to every request.
func Import(d *draft.Draft, files []source.File) error {
	bundle := &source.Element{}
	for _, f := range files {
		elements, err := source.XML(f)
		if err != nil {
			return err
		}
		bundle.Children = append(bundle.Children, elements...)
	}
	if flows := bundle.Find("Flow"); len(flows) > maxFlows {
		return flows[maxFlows].Errorf("%w: more than %d flows", source.ErrTooMuch, maxFlows)
	}
	c := &converter{Draft: d, attached: map[string][]attachment{}, limits: map[string]bool{}}
	policies := append(bundle.All("SpikeArrest"), bundle.All("Quota")...)
	for _, policy := range policies {
		c.limits[policy.Attr("name")] = true
	}
	endpoints := bundle.All("ProxyEndpoint")
	for _, endpoint := range endpoints {
		c.readEndpoint(endpoint, basePath(endpoint))
	}
	c.readOthers(bundle, endpoints)
	for _, policy := range policies {
		c.convert(policy, len(endpoints) > 0)
	}
	return nil
}

func (c *converter) readOthers(bundle *source.Element, endpoints []*source.Element) {
	for _, e := range bundle.Children {
		switch {
		case e.Is("TargetEndpoint") && len(endpoints) > 0:
			if c.attaches(e) && (len(endpoints) > 1 || len(endpoints[0].All("RouteRule")) > 1) {
				c.Gap(e.Pos, "route rules are not read: this target's limits apply to all of the first proxy endpoint")
			}
			c.readEndpoint(e, basePath(endpoints[0]))
		case e.Is("ResetQuota"), e.Is("ConcurrentRatelimit"), e.Is("LLMTokenQuota"), e.Is("PromptTokenLimit"):
			c.Gap(e.Pos, "the policy %s has no equivalent", e.Name)
		case e.Is("VerifyAPIKey"):
			c.readKeyPlace(e)
		}
	}
}

func (c *converter) convert(policy *source.Element, haveEndpoints bool) {
	name := policy.Attr("name")
	if isFalse(policy.Attr("enabled")) {
		c.Note(policy.Pos, "this policy is disabled, so it has no rule")
		return
	}
	r := draft.Rule{At: policy.Pos, About: policy.Name + " " + name, Name: cmp.Or(name, policy.Name), Counter: policy.Pos.String() + name}
	read := c.quota
	if policy.Is("SpikeArrest") {
		read = c.spikeArrest
	}
	if !read(policy, &r) {
		return
	}
	c.identifier(policy.Child("Identifier"), &r)
	c.weight(policy.Child("MessageWeight"), &r)
	if isTrue(policy.Attr("continueOnError")) {
		r.Shadow = true
		c.Note(policy.Pos, "continueOnError let violations pass, so the rule is in shadow mode; remove its action if a later step refused them")
	}
	attachments := c.attached[name]
	switch {
	case !haveEndpoints:
		c.Note(policy.Pos, "no proxy endpoint was given, so the rule applies to every request")
		attachments = []attachment{{requests: traffic.All()}}
	case len(attachments) == 0:
		c.Gap(policy.Pos, "no step of these endpoints runs this policy, so it is left out")
	}
	for _, a := range attachments {
		part := r
		if a.doubtful {
			part.Shadow, part.Counter = true, "" // it must not spend what other steps enforce
		}
		c.addByClass(policy, part, a.requests)
	}
}
