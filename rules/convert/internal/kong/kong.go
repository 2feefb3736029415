// Package kong imports the rate-limiting plugins of Kong's declarative files.
package kong

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const (
	basicPlugin    = "rate-limiting"
	advancedPlugin = "rate-limiting-advanced"

	maxInstances = 2000
)

var authenticationPlugins = []string{
	"key-auth", "key-auth-enc", "jwt", "basic-auth", "hmac-auth", "oauth2", "ldap-auth", "openid-connect", "mtls-auth",
}

type converter struct {
	*draft.Draft
	*config
	table          []route
	authentication []*plugin
	guessesRegexes bool // as Kong did before 3.0, when no ~ marked them
}

// Import converts declarative files, or snippets that hold only plugins.
func Import(d *draft.Draft, files []source.File) error {
	docs, templated, err := source.YAML(files)
	if err != nil {
		return err
	}
	c := &converter{Draft: d, config: readConfig(docs)}
	c.guessesRegexes = slices.ContainsFunc(docs, func(doc source.Value) bool {
		version := doc.Get("_format_version").Text()
		return version != "" && version < "3"
	})
	instances := c.sortPlugins()
	if len(instances) == 0 {
		return nil
	}
	d.Templated(templated)
	if c.table = c.routeTable(); len(c.table) > traffic.MaxRoutes || len(instances) > maxInstances {
		return files[0].Start().Errorf("%w: more than %d paths or %d plugins that limit", source.ErrTooMuch, traffic.MaxRoutes, maxInstances)
	}
	for _, p := range instances {
		if requests, ok := c.requests(p, instances); ok {
			c.convert(p, requests)
		}
	}
	return nil
}

// sortPlugins returns the instances to convert, and reports those that limit in other ways.
func (c *converter) sortPlugins() (instances []*plugin) {
	for _, p := range c.plugins {
		limits := strings.Contains(strings.ReplaceAll(p.name, "-", ""), "ratelimit") || p.name == "service-protection"
		switch disabled := p.Get("enabled").Is("false") || p.Get("disabled").Is("true"); {
		case disabled && limits:
			c.Note(p.Pos, "this plugin is disabled, so it has no rule")
		case disabled:
		case p.name == basicPlugin || p.name == advancedPlugin:
			instances = append(instances, p)
		case limits:
			c.Gap(p.Pos, "the plugin %.60s has no equivalent", p.name)
		case slices.Contains(authenticationPlugins, p.name):
			c.authentication = append(c.authentication, p)
		}
	}
	return instances
}

// requests returns those for which Kong runs p, and not another instance of the same plugin.
func (c *converter) requests(p *plugin, instances []*plugin) (traffic.Set, bool) {
	if p.Get("kind").Is("KongPlugin") {
		c.Gap(p.Pos, "annotations are not read, so this KongPlugin applies to every request; give its rules a match")
		return p.callers(), true
	}
	if protocols := p.Get("protocols").Texts(); slices.Contains(protocols, "http") != slices.Contains(protocols, "https") {
		c.Note(p.Get("protocols").Pos, "the rules apply to HTTP and HTTPS alike")
	}
	if p.group != nil {
		c.Note(p.Pos, "put the consumers of this group on the plan %s", draft.Slug(p.group.name))
	}
	if (p.route != nil || p.service != nil) && !slices.ContainsFunc(c.routes, p.appliesTo) {
		if len(c.routes) > 0 {
			c.Gap(p.Pos, "no route in these files leads to this plugin, so it is left out")
			return nil, false
		}
		c.Gap(p.Pos, "these files hold no routes, so this plugin applies to every request; give its rules a match")
		return p.callers(), true
	}
	return c.unrivalled(p, instances), true
}

// unrivalled takes from p's requests those of the instances that go before it.
func (c *converter) unrivalled(p *plugin, instances []*plugin) traffic.Set {
	var forAll []*plugin
	var places []attachment // of the rivals that are for some callers only
	callers := map[attachment][]traffic.Selector{}
	for _, rival := range instances {
		switch {
		case rival.name != p.name || rival.precedence() <= p.precedence() || !p.mayMeet(rival.attachment):
		case rival.consumer == nil && rival.group == nil:
			forAll = append(forAll, rival)
		default:
			place := attachment{route: rival.route, service: rival.service}
			if callers[place] == nil {
				places = append(places, place)
			}
			callers[place] = append(callers[place], rival.callers()[0].Match...)
		}
	}
	requests := c.routed(func(route *entity) bool {
		return p.appliesTo(route) && !slices.ContainsFunc(forAll, func(rival *plugin) bool { return rival.appliesTo(route) })
	}).And(p.callers())
	for _, place := range places {
		taken := traffic.Of(callers[place]...)
		if place != (attachment{}) { // or else it would be every route times every caller
			taken = c.routed(place.appliesTo).And(taken)
		}
		requests = requests.Without(taken)
	}
	return requests
}

func (c *converter) routed(wanted func(*entity) bool) traffic.Set {
	return traffic.FirstMatch(c.table, wanted)
}

// mayMeet reports whether one request can fall under both attachments.
func (a attachment) mayMeet(b attachment) bool {
	differ := func(x, y *entity) bool { return x != nil && y != nil && x != y }
	return !differ(a.consumer, b.consumer) && !differ(a.route, b.route) && !differ(a.service, b.service)
}

func (a attachment) callers() traffic.Set {
	switch {
	case a.consumer != nil:
		return traffic.Of(traffic.Is(traffic.Consumer, traffic.Literal(a.consumer.name)))
	case a.group != nil:
		return traffic.Of(traffic.Is(traffic.Plan, draft.Slug(a.group.name)))
	}
	return traffic.All()
}

// reportIdentity says what it takes for tidegate to know Kong's consumers.
func (c *converter) reportIdentity(counting *plugin) {
	if len(c.authentication) == 0 {
		c.Note(counting.Pos, "no plugin in these files identifies consumers, and an unknown X-API-Key gets 401 here; if Kong had none either, use key: ip")
	}
	for _, p := range c.authentication {
		if !strings.HasPrefix(p.name, "key-auth") {
			c.Gap(p.Pos, "consumers that %s identified are counted by address until an identity section says how to know them", p.name)
			continue
		}
		names := append(p.setting("key_names").Texts(), "apikey")
		if c.KeyHeader == "" {
			c.KeyHeader = names[0]
			if !p.setting("key_in_query").Is("false") {
				c.KeyQuery = names[0]
			}
		}
		if len(names) > 2 || names[0] != c.KeyHeader {
			c.Gap(p.Pos, "API keys are read from %s only", c.KeyHeader)
		}
		c.Note(p.Pos, "API keys are not copied into rules: load them with tidegate consumers import")
	}
}
