package rules

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/scan"
	"github.com/tidegate/tidegate/rules/internal/urlpath"
	"github.com/tidegate/tidegate/rules/yamlfile"
)

const (
	maxPattern    = 1024      // bytes in a path or a glob
	maxRegexpSize = 2_000_000 // of all the expressions in a file
)

func (d *decoder) conditions(n *node) (all []*condition) {
	d.Each(n, func(n *node) { all = append(all, d.condition(n)) })
	return all
}

func (d *decoder) condition(n *node) *condition {
	c := &condition{line: n.Line}
	d.Object(n, fields{
		"path":       yamlfile.ListInto(d.Decoder, &c.paths, path),
		"path_regex": yamlfile.ListInto(d.Decoder, &c.regexps, d.regexp),
		"ip":         yamlfile.ListInto(d.Decoder, &c.networks, network),
		"methods":    d.test(c, field{source: fromMethod}, token),
		"host":       d.test(c, field{source: fromHost}, host),
		"consumer":   d.test(c, field{source: fromConsumer}, yamlfile.Text),
		"plan":       d.test(c, field{source: fromPlan}, yamlfile.Text),
		"headers":    d.namedTests(c, fromHeader, token),
		"query":      d.namedTests(c, fromQuery, yamlfile.Text),
		"attrs":      d.namedTests(c, fromAttr, yamlfile.Text),
	})
	slices.SortFunc(c.tests, func(a, b test) int { return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.name, b.name)) })
	if c.networks != nil {
		c.table = new(bart.Lite)
		for _, prefix := range c.networks {
			c.table.Insert(prefix)
		}
	}
	return c
}

func (d *decoder) test(c *condition, f field, parse func(string) (string, error)) func(*node) {
	return func(n *node) {
		var patterns []string
		yamlfile.ListInto(d.Decoder, &patterns, parse)(n)
		for i, pattern := range patterns {
			if len(pattern) > maxPattern {
				d.Fail(n, "%s is longer than %d bytes", yamlfile.Quote(pattern), maxPattern)
			}
			if f.source.ignoresCase() {
				patterns[i] = scan.Fold(pattern)
			}
		}
		c.tests = append(c.tests, test{f, patterns, glob.NewSet(patterns)})
	}
}

func (d *decoder) namedTests(c *condition, s source, parseName func(string) (string, error)) func(*node) {
	return func(n *node) {
		d.Entries(n, func(name, value *node) {
			yamlfile.Parsed(d.Decoder, name, parseName)
			f := field{s, name.Text}
			if s == fromHeader {
				f.name = strings.ToLower(f.name)
			}
			d.test(c, f, yamlfile.AnyText)(value)
		})
	}
}

func path(text string) (*urlpath.Pattern, error) {
	if len(text) > maxPattern {
		return nil, fmt.Errorf("%s is longer than %d bytes", yamlfile.Quote(text), maxPattern)
	}
	p, err := urlpath.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", yamlfile.Quote(text), err)
	}
	return p, nil
}

func (d *decoder) regexp(text string) (*urlpath.Regexp, error) {
	if d.regexpSize > maxRegexpSize {
		return nil, errors.New("the file's expressions are too large in all; use path where it will do")
	}
	x, err := urlpath.CompileRegexp(text)
	if err == nil {
		d.regexpSize += x.Size
	}
	return x, err
}

func host(text string) (string, error) {
	name := string(hostName([]byte(text)))
	if name == "" || strings.ContainsAny(text, "/ ") || name != strings.Trim(text, "[].") && name != strings.TrimRight(text, ".") {
		return "", fmt.Errorf("%s is not a host like api.example.com or *.example.com, without a scheme or a port", yamlfile.Quote(text))
	}
	return name, nil
}

// network reads a CIDR or one address.
func network(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return prefix, fmt.Errorf("%s is not an address or a network like 203.0.113.0/24", yamlfile.Quote(text))
	}
	if mapped := prefix.Bits() - 96; prefix.Addr().Is4In6() && mapped >= 0 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), mapped)
	}
	return prefix.Masked(), nil
}

// A Matcher is a match field that stands outside a rule, as in a route.
type Matcher struct{ conditions []*condition }

// DecodeMatcher reads a match field of another file.
func DecodeMatcher(d *yamlfile.Decoder, n *yamlfile.Node) *Matcher {
	return &Matcher{(&decoder{Decoder: d}).conditions(n)}
}

// Matches reports whether the request fits, as it would a rule's match. A nil Matcher takes every request.
func (m *Matcher) Matches(req *Request) bool {
	if m == nil {
		return true
	}
	req.work.pathRead = false
	f, _ := bestFit(m.conditions, req, mayFit)
	return f != misses
}
