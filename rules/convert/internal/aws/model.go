package aws

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/source"
	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

// A throttle is a token bucket, for one method or for all.
type throttle struct {
	source.Pos
	rate, burst source.Value
	method      *method
}

// A quota is a number of requests per day, week or month.
type quota struct {
	source.Pos
	limit, period, offset source.Value
}

// A plan is a usage plan.
type plan struct {
	source.Pos
	name      string
	throttles []throttle
	quota     *quota
	apis      []*api
}

// An api is what is known of a REST or HTTP API.
type api struct {
	stages  []string
	methods []*method
	partial bool // it has methods that are not listed
}

// A method is a verb on a resource.
type method struct {
	api         *api
	path, verb  string
	keyRequired bool
}

// A stage holds the throttles that all callers share.
type stage struct {
	name      string
	api       *api
	throttles []throttle
}

func (a *api) addStage(name string) {
	if plainStage.MatchString(name) && !slices.Contains(a.stages, name) {
		a.stages = append(a.stages, name)
	}
}

var (
	plainStage  = regexp.MustCompile(`^[\w-]+$`)
	greedyParam = regexp.MustCompile(`\{[^/]*\+\}$`)
)

// selectors gives the method's path as under a custom domain, and under each stage's name.
func (m *method) selectors() (all []traffic.Selector) {
	var verbs []string
	if verb := strings.ToUpper(m.verb); verb != "ANY" && verb != "*" {
		verbs = []string{verb}
	}
	path := "/" + strings.Trim(greedyParam.ReplaceAllString(m.path, "*"), "/")
	paths := []string{path}
	for _, stage := range m.api.stages {
		paths = append(paths, strings.TrimSuffix("/"+stage+path, "/"))
	}
	for _, path := range paths {
		s, _ := traffic.Is(traffic.Path, path).And(traffic.Is(traffic.Method, verbs...))
		all = append(all, s)
	}
	return all
}

// routeTable lists methods so that the most specific comes first.
func routeTable(methods []*method) (table []traffic.Route[*method]) {
	vagueness := func(m *method) []int {
		greedy, anyVerb := strings.Count(m.path, "+}")+strings.Count(m.path, "*"), strings.Count(strings.ToUpper(m.verb), "ANY")
		return []int{greedy, -strings.Count(m.path, "/"), strings.Count(m.path, "{"), anyVerb}
	}
	for _, m := range slices.SortedStableFunc(slices.Values(methods), func(a, b *method) int { return slices.Compare(vagueness(a), vagueness(b)) }) {
		for _, s := range m.selectors() {
			table = append(table, traffic.Route[*method]{When: s, To: m})
		}
	}
	return table
}

// methodOf reads a key like /pets/GET or ~1pets/GET. It returns nil for */*, which is every method.
func methodOf(a *api, key string) *method {
	cut := max(strings.LastIndex(key, "/"), 0)
	path, verb := strings.ReplaceAll(key[:cut], "~1", "/"), strings.TrimPrefix(key[cut:], "/")
	if strings.Trim(path, "/") == "*" && verb == "*" {
		return nil
	}
	return &method{api: a, path: path, verb: verb}
}
