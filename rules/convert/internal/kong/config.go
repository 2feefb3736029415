package kong

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// An entity is a service, a route, a consumer or a consumer group.
type entity struct {
	source.Value
	name    string
	service *entity // of a route
}

// An attachment is what a plugin is configured on. With none of them, it is global.
type attachment struct{ route, service, consumer, group *entity }

// A plugin is one instance of a plugin.
type plugin struct {
	source.Value
	attachment
	name   string
	config source.Value
	shared source.Value
}

// A config is the entities of declarative files, with nesting and references resolved alike.
type config struct {
	entities     map[[2]string]*entity // by kind, and name or id
	routes       []*entity
	plugins      []*plugin
	hasConsumers bool
}

func readConfig(docs []source.Value) *config {
	c := &config{entities: map[[2]string]*entity{}}
	// A reference may come before what it refers to, also in another file.
	for _, doc := range docs {
		c.declare(doc)
	}
	for _, doc := range docs {
		c.attach(doc, doc, attachment{})
		for _, item := range doc.Items() {
			if item.Get("config").Exists() {
				c.addPlugin(doc, item, attachment{}) // a snippet, or a KongPlugin of Kubernetes
			}
		}
	}
	return c
}

var kinds = []string{"service", "route", "consumer", "consumer_group"}

func nameOf(v source.Value) string {
	return cmp.Or(v.Text(), v.Get("name").Text(), v.Get("username").Text(), v.Get("custom_id").Text(), v.Get("id").Text())
}

// entity finds or makes what a definition or a reference names.
func (c *config) entity(kind string, v source.Value) *entity {
	if !v.Exists() {
		return nil
	}
	id := [2]string{kind, cmp.Or(nameOf(v), v.String())}
	if c.entities[id] == nil {
		c.entities[id] = &entity{Value: v, name: nameOf(v)}
	}
	return c.entities[id]
}

func (c *config) declare(parent source.Value) {
	for _, kind := range kinds {
		for _, v := range parent.Get(kind + "s").Items() {
			e := c.entity(kind, v)
			if id := v.Get("id").Text(); id != "" {
				c.entities[[2]string{kind, id}] = e
			}
			c.hasConsumers = c.hasConsumers || kind == "consumer"
			c.declare(v)
		}
	}
}

func (c *config) attach(doc, parent source.Value, to attachment) {
	for _, v := range parent.Get("plugins").Items() {
		c.addPlugin(doc, v, to)
	}
	for _, v := range parent.Get("services").Items() {
		c.attach(doc, v, attachment{service: c.entity("service", v)})
	}
	for _, v := range parent.Get("routes").Items() {
		route := c.entity("route", v)
		route.service = cmp.Or(to.service, c.entity("service", v.Get("service")))
		if route.service == nil || !route.service.Get("enabled").Is("false") {
			c.routes = append(c.routes, route)
		}
		c.attach(doc, v, attachment{route: route})
	}
	for _, v := range parent.Get("consumers").Items() {
		c.attach(doc, v, attachment{consumer: c.entity("consumer", v)})
	}
	for _, v := range parent.Get("consumer_groups").Items() {
		c.attach(doc, v, attachment{group: c.entity("consumer_group", v)})
	}
}

func (c *config) addPlugin(doc, v source.Value, to attachment) {
	c.plugins = append(c.plugins, &plugin{
		Value:  v,
		name:   cmp.Or(v.Get("plugin").Text(), v.Get("name").Text(), basicPlugin),
		config: v.Get("config"),
		shared: doc.Get("_plugin_configs", v.Get("_config").Text()),
		attachment: attachment{
			route:    cmp.Or(to.route, c.entity("route", v.Get("route"))),
			service:  cmp.Or(to.service, c.entity("service", v.Get("service"))),
			consumer: cmp.Or(to.consumer, c.entity("consumer", v.Get("consumer"))),
			group:    cmp.Or(to.group, c.entity("consumer_group", v.Get("consumer_group"))),
		},
	})
}

// setting returns a field of the plugin's configuration, or of decK's shared one that it names.
func (p *plugin) setting(name string) source.Value { return p.config.Get(name).Or(p.shared.Get(name)) }

// precedence is higher for the instance that Kong prefers.
func (a attachment) precedence() (rank int) {
	if a.consumer != nil || a.group != nil {
		rank += 20
	}
	if a.consumer != nil {
		rank++
	}
	if a.route != nil {
		rank += 14
	}
	if a.service != nil {
		rank += 12
	}
	return rank
}

func (a attachment) appliesTo(route *entity) bool {
	return (a.route == nil || a.route == route) && (a.service == nil || route != nil && a.service == route.service)
}

// label names the attachment in the name of a rule.
func (a attachment) label() string {
	name := ""
	for _, e := range slices.DeleteFunc([]*entity{cmp.Or(a.route, a.service), a.consumer, a.group}, func(e *entity) bool { return e == nil }) {
		name += "-" + cmp.Or(e.name, "unnamed")
	}
	return cmp.Or(name, "global")
}
