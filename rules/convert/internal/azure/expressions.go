package azure

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

var (
	oneStatement = regexp.MustCompile(`(?s)^@\{\s*return\s(.*);\s*\}$`)
	noise        = regexp.MustCompile(`\(string\)\s*|\.(?:ToString|ToUri|ToLower|ToLowerInvariant|FirstOrDefault|First)\(\)|\[0\]`)
)

// code returns the C# of a policy expression, less the casts and conversions that do not matter here.
func code(value string) (string, bool) {
	if m := oneStatement.FindStringSubmatch(value); m != nil {
		value = "@(" + m[1] + ")"
	}
	if !strings.HasPrefix(value, "@") {
		return value, false
	}
	return noise.ReplaceAllString(strings.ReplaceAll(value[1:], "?.", "."), ""), true
}

func unwrap(expr string) string {
	for range 8 {
		if expr = strings.TrimSpace(expr); !strings.HasPrefix(expr, "(") || traffic.Closing(expr) != len(expr)-1 {
			break
		}
		expr = expr[1 : len(expr)-1]
	}
	return expr
}

// lookup is ["name"] or .GetValueOrDefault("name", fallback).
const lookup = `(?:\["([^"]+)"\]|\.GetValueOrDefault\("([^"]+)"(?:\s*,\s*(?:"[^"]*"|[\w.]+))?\))`

// values are the expressions that a rule has a key part for.
var values = []struct {
	syntax *regexp.Regexp
	part   string
}{
	{regexp.MustCompile(`^context\.Request\.IpAddress$`), "ip"},
	{regexp.MustCompile(`^context\.Subscription\.(?:Id|Key|PrimaryKey|Name)$`), "consumer"},
	{regexp.MustCompile(`^context\.Request\.Method$`), "method"},
	{regexp.MustCompile(`^context\.Request\.(?:Original)?Url\.Path$`), "path"},
	{regexp.MustCompile(`^context\.Request\.(?:Original)?Url\.Host$`), "host"},
	{regexp.MustCompile(`^context\.Request\.Headers` + lookup + `$`), "header:"},
	{regexp.MustCompile(`^context\.Request\.(?:Original)?Url\.Query` + lookup + `$`), "query:"},
	{regexp.MustCompile(`^context\.Request\.Headers.*\.AsJwt\(\)\.Subject$`), "jwt:sub"},
	{regexp.MustCompile(`^context\.Request\.Headers.*\.AsJwt\(\)\.Claims` + lookup + `$`), "jwt:"},
}

var fallback = regexp.MustCompile(`\s*\?\?\s*(?:"[^"]*"|[\w.]+)$`)

// keyPart returns the part of a rule's key for an expression, or "".
func keyPart(expr string) string {
	expr = unwrap(fallback.ReplaceAllString(unwrap(expr), ""))
	for _, v := range values {
		if m := v.syntax.FindStringSubmatch(expr); m != nil {
			return v.part + strings.Join(m[1:], "")
		}
	}
	return ""
}

var (
	interpolation = regexp.MustCompile(`\{[^{}]*\}`)
	stringLiteral = regexp.MustCompile(`^"[^"]*"$`)
)

// operands returns what is joined by + or in an interpolated string, less the constant text.
func operands(expr string) (all []string) {
	if expr = unwrap(expr); strings.HasPrefix(expr, `$"`) {
		for _, hole := range interpolation.FindAllString(expr, -1) {
			all = append(all, hole[1:len(hole)-1])
		}
		return all
	}
	start := 0
	for i := 0; i < len(expr); i++ {
		switch expr[i] {
		case '"', '(':
			end := traffic.Closing(expr[i:])
			if end < 0 {
				return []string{expr}
			}
			i += end
		case '+':
			all, start = append(all, strings.TrimSpace(expr[start:i])), i+1
		}
	}
	return slices.DeleteFunc(append(all, strings.TrimSpace(expr[start:])), stringLiteral.MatchString)
}

var (
	comparison = regexp.MustCompile(`(?s)^(.+?)\s*(?:([=!]=)\s*(?:"([^"]*)"|(null))|\.(Equals|StartsWith|Contains)\("([^"]*)"(?:\s*,\s*StringComparison\.\w+)?\))$`)
	hasHeader  = regexp.MustCompile(`^context\.Request\.Headers\.ContainsKey\("([^"]+)"\)$`)
	product    = regexp.MustCompile(`^context\.Product\.(?:Name|Id)$`)
)

// requestTerm reads one comparison of a condition on the request.
func requestTerm(term string) (traffic.Set, bool) {
	if m := hasHeader.FindStringSubmatch(term); m != nil {
		return traffic.Of(traffic.Has(traffic.Header(m[1]))), true
	}
	m := comparison.FindStringSubmatch(term)
	if m == nil {
		return nil, false
	}
	subject, operator, value, isNull := unwrap(m[1]), m[2]+m[5], m[3]+m[6], m[4] != ""
	field, ok := traffic.FieldOf(keyPart(subject))
	switch {
	case subject == "context.Subscription" && isNull:
		field = traffic.Consumer
	case product.MatchString(subject):
		field = traffic.Plan
	case !ok || field == traffic.Consumer && strings.HasSuffix(subject, "Key"): // a secret stays out of the rules
		return nil, false
	}
	holds, ok := compare(field, operator, value)
	if operator == "!=" {
		holds = holds.Not()
	}
	return holds, ok
}

func compare(field traffic.Field, operator, value string) (traffic.Set, bool) {
	switch {
	case operator != "StartsWith" && operator != "Contains":
		if value == "" {
			return traffic.Of(traffic.Is(field, "?*")).Not(), field != traffic.Path && field != traffic.IP
		}
		return traffic.Of(traffic.Equal(field, value)), true
	case field == traffic.IP || field == traffic.Method:
		return nil, false
	case field == traffic.Path && operator == "StartsWith":
		return traffic.Of(traffic.PathPrefix(value)), true
	case field == traffic.Path:
		selector, err := traffic.PathRegex(regexp.QuoteMeta(value))
		return traffic.Of(selector), err == nil
	case operator == "StartsWith":
		return traffic.Of(traffic.Is(field, traffic.Literal(value)+"*")), true
	}
	return traffic.Of(traffic.Is(field, "*"+traffic.Literal(value)+"*")), true
}

var statusTerm = regexp.MustCompile(`^context\.Response\.StatusCode\s*([=!<>]=|[<>])\s*(\d{3})$`)

// countedStatuses reads a condition on the answer's status, by trying it on every status.
func countedStatuses(expr string) (statuses []string, ok bool) {
	for class := 1; class <= 5; class++ {
		var counted []string
		for status := class * 100; status < class*100+100; status++ {
			holds, ok := traffic.Condition(expr, func(term string) (traffic.Set, bool) { return statusHolds(term, status) })
			if !ok {
				return nil, false
			}
			if len(holds) > 0 {
				counted = append(counted, strconv.Itoa(status))
			}
		}
		if len(counted) == 100 {
			counted = []string{strconv.Itoa(class) + "xx"}
		}
		statuses = append(statuses, counted...)
	}
	return statuses, len(statuses) > 0
}

// statusHolds gives every request for true, and none for false.
func statusHolds(term string, status int) (traffic.Set, bool) {
	m := statusTerm.FindStringSubmatch(term)
	if m == nil {
		return nil, false
	}
	sign := map[int]string{-1: "<", 0: "=", 1: ">"}[strings.Compare(strconv.Itoa(status), m[2])]
	if m[1] == "!=" && sign != "=" || m[1] != "!=" && strings.Contains(m[1], sign) {
		return traffic.All(), true
	}
	return nil, true
}
