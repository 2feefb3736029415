package apigee

import (
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

var (
	keyParts = map[string]string{
		"client.ip": "ip", "proxy.client.ip": "ip", "client.resolved.ip": "ip",
		"request.verb": "method", "request.path": "path", "proxy.pathsuffix": "path",
	}
	namedParts = map[string]string{"request.header.": "header:", "request.queryparam.": "query:", "request.formparam.": "form:"}

	// The variables by which a verified API key or token names its application.
	application = regexp.MustCompile(`^(?:verifyapikey\..+\.|apigee\.)?(?:client_id|(?:developer\.)?app\.(?:name|id))$`)
)

// keyPart returns the part of a rule's key for a flow variable, or "".
func keyPart(variable string) string {
	for prefix, kind := range namedParts {
		if name, ok := strings.CutPrefix(variable, prefix); ok {
			return kind + name
		}
	}
	if application.MatchString(variable) {
		return "consumer"
	}
	return keyParts[variable]
}

func (c *converter) identifier(e *source.Element, r *draft.Rule) {
	variable := e.Attr("ref")
	part := keyPart(variable)
	switch {
	case variable == "" || variable == "apiproxy.name":
		part = "none"
	case part == "":
		part = "attr:" + variable
		c.Gap(e.Pos, "%.100s is not known here; clients are counted by address unless a caller of the check API sends that attr", variable)
	case part == "consumer":
		c.Note(e.Pos, "applications become consumers, counted by address until you load their keys with tidegate consumers import")
	}
	r.Key = []string{part}
}

func (c *converter) weight(e *source.Element, r *draft.Rule) {
	variable := e.Attr("ref")
	if header, ok := strings.CutPrefix(keyPart(variable), "header:"); ok {
		r.CostHeader = header
	} else if variable != "" {
		c.Gap(e.Pos, "%.100s is not known here, so every request costs 1", variable)
	}
}

func (c *converter) readKeyPlace(verify *source.Element) {
	switch kind, name, _ := strings.Cut(keyPart(verify.Child("APIKey").Attr("ref")), ":"); kind {
	case "header":
		c.KeyHeader = name
	case "query":
		c.KeyQuery = name
	}
}
