package aws

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// The names that SAM gives to what it makes on its own.
const (
	implicitAPI = "ServerlessRestApi"
	sharedPlan  = "ServerlessUsagePlan"
)

// apiSetting returns a property of an AWS::Serverless::Api, or else what Globals says.
func (t *template) apiSetting(id string, keys ...string) source.Value {
	return t.resources[id].Get("Properties").Get(keys...).Or(t.doc.Get("Globals", "Api").Get(keys...))
}

func (t *template) readServerlessAPI(id string, resource source.Value) {
	a, props := t.api(id), resource.Get("Properties")
	a.partial = props.Get("DefinitionBody").Or(props.Get("DefinitionUri")).Exists()
	if id == implicitAPI {
		a.addStage("Prod")
	}
	if !props.Get("MethodSettings").Exists() {
		props = t.doc.Get("Globals", "Api")
	}
	t.readStage(id, a, resource.Get("Properties", "StageName"), props)

	setting := func(name string) source.Value { return t.apiSetting(id, "Auth", "UsagePlan", name) }
	create, name := t.resolve(setting("CreateUsagePlan")), id
	switch {
	case create.Is("SHARED"):
		name = sharedPlan
	case !create.Is("PER_API"):
		return
	}
	name = cmp.Or(t.name(setting("UsagePlanName")), name)
	i := slices.IndexFunc(t.plans, func(p *plan) bool { return p.name == name })
	if i < 0 {
		i, t.plans = len(t.plans), append(t.plans, &plan{Pos: create.Pos, name: name})
	}
	p := t.plans[i]
	p.apis = append(p.apis, a)
	if p.throttles == nil && p.quota == nil {
		t.readLimits(p, setting("Throttle"), setting("Quota"))
	}
}

func (t *template) readEvents(events source.Value) {
	for _, event := range events.Entries() {
		if !event.Get("Type").Is("Api") {
			continue
		}
		props := event.Get("Properties")
		id := cmp.Or(reference(props.Get("RestApiId")), implicitAPI)
		required := props.Get("Auth", "ApiKeyRequired").Or(t.apiSetting(id, "Auth", "ApiKeyRequired"))
		a := t.api(id)
		a.methods = append(a.methods, &method{a, t.name(props.Get("Path")), props.Get("Method").Text(), t.resolve(required).Is("true")})
	}
}
