package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

const (
	defaultIPv4Prefix = 32
	defaultIPv6Prefix = 64
)

// OnMissing is what a rule does with a request that lacks its key.
type OnMissing uint8

// The choices of on_missing.
const (
	MissingByIP OnMissing = iota
	MissingSkip
	MissingReject
)

var onMissingNames = []string{"ip", "skip", "reject"}

func (m OnMissing) String() string { return onMissingNames[m] }

// A Key says whose requests a rule counts together.
type Key struct {
	parts                  []field
	ipv4Prefix, ipv6Prefix int
	ignoreCase             bool
	masked                 []bool // for each part
}

// A field is a value of a request.
type field struct {
	source source
	name   string
}

// A source is a part of a request that has a value.
type source uint8

const (
	fromIP source = iota
	fromConsumer
	fromPath
	fromMethod
	fromHost
	fromNone
	fromHeader // this one and those after it take a name
	fromQuery
	fromCookie
	fromParam
	fromJWT
	fromJSON
	fromForm
	fromAttr
	fromPlan // in conditions only
)

var sourceNames = []string{"ip", "consumer", "path", "method", "host", "none", "header", "query", "cookie", "param", "jwt", "json", "form", "attr", "plan"}

// ignoresCase reports whether conditions on the source do.
func (s source) ignoresCase() bool { return s == fromMethod || s == fromHost || s == fromHeader }

func parseKeyPart(text string) (part field, err error) {
	kind, name, named := strings.Cut(text, ":")
	if part.source, err = yamlfile.OneOf[source](sourceNames[:fromPlan]...)(strings.TrimSpace(kind)); err != nil {
		return part, err
	}
	name = strings.TrimSpace(name)
	switch {
	case part.source < fromHeader && named:
		err = fmt.Errorf("%s takes no name", kind)
	case part.source < fromHeader:
	case name == "":
		err = fmt.Errorf("%s needs a name, as in %[1]s:NAME", kind)
	case part.source == fromHeader:
		part.name, err = token(name)
	case part.source == fromJSON:
		part.name, err = fieldPath(name)
	default:
		part.name, err = yamlfile.Text(name)
	}
	return part, err
}

func (f field) String() string {
	switch {
	case f.source == fromHeader:
		return "header:" + strings.ToLower(f.name)
	case f.name != "":
		return sourceNames[f.source] + ":" + f.name
	}
	return sourceNames[f.source]
}

// String describes the key. Keys that count alike have the same description.
func (k Key) String() string {
	parts := make([]string, len(k.parts))
	for i, part := range k.parts {
		parts[i] = part.String()
		if part.source == fromIP && (k.ipv4Prefix != defaultIPv4Prefix || k.ipv6Prefix != defaultIPv6Prefix) {
			parts[i] = fmt.Sprintf("ip/%d/%d", k.ipv4Prefix, k.ipv6Prefix)
		}
	}
	if k.ignoreCase {
		return strings.Join(parts, ",") + " (any case)"
	}
	return strings.Join(parts, ",")
}

// IsConsumer reports whether the key is the consumer and nothing else, so that a key's text is a consumer's name.
func (k Key) IsConsumer() bool { return len(k.parts) == 1 && k.parts[0].source == fromConsumer }

// IsAddress reports whether the key is the client's address and nothing else.
func (k Key) IsAddress() bool { return len(k.parts) == 1 && k.parts[0].source == fromIP }

// PerConsumer reports whether the key includes the consumer or a claim of its token.
func (k Key) PerConsumer() bool { return k.reads(fromConsumer, fromJWT) }

func (k Key) reads(sources ...source) bool {
	return slices.ContainsFunc(k.parts, func(p field) bool { return slices.Contains(sources, p.source) })
}
