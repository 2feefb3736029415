package aws

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// A template is a CloudFormation or SAM template being read.
type template struct {
	*converter
	doc       source.Value
	resources map[string]source.Value
}

func (c *converter) readTemplate(doc source.Value) {
	t := &template{c, doc, map[string]source.Value{}}
	resources := doc.Get("Resources").Or(doc) // a snippet may be only resources
	for id, resource := range resources.Entries() {
		t.resources[id] = resource
	}
	for id, resource := range resources.Entries() {
		before := len(c.plans) + len(c.stages)
		t.readResource(id, resource)
		if condition := resource.Get("Condition"); condition.Exists() && len(c.plans)+len(c.stages) > before {
			c.Gap(condition.Pos, "the condition %.60s is taken to hold", condition.Text())
		}
	}
	if t.apis[implicitAPI] != nil {
		t.readServerlessAPI(implicitAPI, source.Value{Pos: doc.Pos})
	}
}

func (t *template) readResource(id string, resource source.Value) {
	props := resource.Get("Properties")
	switch strings.TrimPrefix(resource.Get("Type").Text(), "AWS::") {
	case "ApiGateway::UsagePlan":
		t.readPlan(resource.Pos, cmp.Or(t.name(props.Get("UsagePlanName")), id), props)
	case "ApiGateway::RestApi":
		t.api(id).partial = props.Get("Body").Or(props.Get("BodyS3Location")).Exists()
		if props.Get("ApiKeySourceType").Is("AUTHORIZER") {
			t.Gap(props.Get("ApiKeySourceType").Pos, "API keys are read from X-API-Key, not from an authorizer")
		}
	case "ApiGateway::Method":
		a := t.api(reference(props.Get("RestApiId")))
		path, known := t.resourcePath(props.Get("ResourceId"))
		if a.partial = a.partial || !known; known {
			a.methods = append(a.methods, &method{a, path, props.Get("HttpMethod").Text(), t.resolve(props.Get("ApiKeyRequired")).Is("true")})
		}
	case "ApiGateway::Stage", "ApiGatewayV2::Stage":
		t.readStage(id, t.api(reference(props.Get("RestApiId").Or(props.Get("ApiId")))), props.Get("StageName"), props)
	case "ApiGateway::Deployment":
		t.readStage(id, t.api(reference(props.Get("RestApiId"))), props.Get("StageName"), props.Get("StageDescription"))
	case "Serverless::Api":
		t.readServerlessAPI(id, resource)
	case "Serverless::HttpApi":
		t.readStage(id, t.api(id), props.Get("StageName"), props)
	case "Serverless::Function", "Serverless::StateMachine":
		t.readEvents(props.Get("Events"))
	case "ApiGateway::GatewayResponse":
		if kind := props.Get("ResponseType"); kind.Is("THROTTLED") || kind.Is("QUOTA_EXCEEDED") {
			t.Gap(resource.Pos, "this gateway response is not read; set response on the rules")
		}
	case "WAFv2::WebACL", "WAFv2::RuleGroup", "WAFRegional::RateBasedRule":
		t.Gap(resource.Pos, "WAF rules are not read, so any rate-based ones are missing")
	}
}

// resourcePath follows a resource's parents to the root.
func (t *template) resourcePath(id source.Value) (path string, known bool) {
	for range source.MaxDepth {
		resource := t.resources[reference(id)]
		if !resource.Get("Type").Is("AWS::ApiGateway::Resource") {
			return path, id.Tag() == "!GetAtt" || id.Get("Fn::GetAtt").Exists()
		}
		path, id = "/"+t.name(resource.Get("Properties", "PathPart"))+path, resource.Get("Properties", "ParentId")
	}
	return "", false
}

// reference returns the name in a Ref, or else the text.
func reference(v source.Value) string { return cmp.Or(v.Get("Ref").Text(), v.Text()) }

func isIntrinsic(v source.Value) bool { return v.Tag() != "" || v.IsMap() }

var wholeSubstitution = regexp.MustCompile(`^\$\{(\w+)\}$`)

// parameter returns the default of the parameter that v refers to.
func (t *template) parameter(v source.Value) source.Value {
	name := reference(v)
	if m := wholeSubstitution.FindStringSubmatch(cmp.Or(v.Get("Fn::Sub").Text(), name)); m != nil {
		name = m[1]
	}
	return t.doc.Get("Parameters", name, "Default")
}

// resolve puts a parameter's default in the place of a reference to it.
func (t *template) resolve(v source.Value) source.Value {
	if !isIntrinsic(v) {
		return v
	}
	if fallback := t.parameter(v); fallback.Exists() {
		t.Note(v.Pos, "the parameter's default, %.60s, is used", fallback.Text())
		fallback.Pos = v.Pos
		return fallback
	}
	t.Gap(v.Pos, "only a deployment can work out this value; write it out and import again")
	return v
}

// name returns a name if it can be known, or "".
func (t *template) name(v source.Value) string {
	if stage := t.resources[reference(v)]; isIntrinsic(v) && stage.Exists() {
		v = stage.Get("Properties", "StageName")
	}
	if isIntrinsic(v) {
		return t.parameter(v).Text()
	}
	return v.Text()
}

// readPlan reads a usage plan of a template or, as only the case of its fields differs, of the CLI.
func (t *template) readPlan(at source.Pos, name string, props source.Value) {
	p := &plan{Pos: at, name: name}
	t.readLimits(p, props.Get("Throttle"), props.Get("Quota"))
	for _, apiStage := range props.Get("ApiStages").Items() {
		a := t.api(reference(apiStage.Get("ApiId")))
		a.addStage(t.name(apiStage.Get("Stage")))
		p.apis = append(p.apis, a)
		for key, settings := range apiStage.Get("Throttle").Entries() {
			p.throttles = t.appendThrottle(p.throttles, settings, "", methodOf(a, key))
		}
	}
	t.plans = append(t.plans, p)
}

func (t *template) readLimits(p *plan, throttle, q source.Value) {
	p.throttles = t.appendThrottle(nil, throttle, "", nil)
	if q.Exists() {
		p.quota = &quota{q.Pos, t.resolve(q.Get("Limit")), t.resolve(q.Get("Period")), t.resolve(q.Get("Offset"))}
	}
}

func (t *template) appendThrottle(all []throttle, settings source.Value, prefix string, m *method) []throttle {
	rate, burst := settings.Get(prefix+"RateLimit"), settings.Get(prefix+"BurstLimit")
	if !rate.Exists() && !burst.Exists() {
		if prefix == "" && (settings.Tag() != "" || settings.Get("Fn::If").Exists()) {
			t.resolve(settings)
		}
		return all
	}
	return append(all, throttle{rate.Or(burst).Pos, t.resolve(rate), t.resolve(burst), m})
}

func (t *template) readStage(id string, a *api, name, props source.Value) {
	const prefix = "Throttling"
	a.addStage(t.name(name))
	s := &stage{name: cmp.Or(t.name(name), id), api: a}
	s.throttles = t.appendThrottle(nil, props, prefix, nil)
	s.throttles = t.appendThrottle(s.throttles, props.Get("DefaultRouteSettings"), prefix, nil)
	for _, settings := range props.Get("MethodSettings").Items() {
		m := methodOf(a, settings.Get("ResourcePath").Text()+"/"+settings.Get("HttpMethod").Text())
		s.throttles = t.appendThrottle(s.throttles, settings, prefix, m)
	}
	for key, settings := range props.Get("MethodSettings").Entries() { // as the CLI prints them
		s.throttles = t.appendThrottle(s.throttles, settings, prefix, methodOf(a, key))
	}
	for key, settings := range props.Get("RouteSettings").Entries() {
		verb, path, _ := strings.Cut(key, " ")
		s.throttles = t.appendThrottle(s.throttles, settings, prefix, methodOf(a, path+"/"+verb))
	}
	if len(s.throttles) > 0 {
		t.stages = append(t.stages, s)
	}
}
