package traffic

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/internal/glob"
)

var pathParam = regexp.MustCompile(`\{[^/]*\}`)

// covers reports whether pattern a certainly fits all that b does.
func (f Field) covers(a, b string) bool {
	switch {
	case a == b:
		return true
	case f == Regex:
		return false
	case f == IP:
		outer, inner := network(a), network(b)
		return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	case f == Path && a == b+"/*":
		return true
	}
	if !strings.Contains(a, "*") {
		return false
	}
	// A star of b can only be matched by a star of a.
	pattern := glob.Compile(a)
	return pattern.Match([]byte(strings.ReplaceAll(b, "*", "\x00")))
}

// overlap reports whether some value might fit both patterns.
func (f Field) overlap(a, b string) bool {
	switch {
	case f == Regex || f.covers(a, b) || f.covers(b, a):
		return true
	case f == IP:
		return false
	case f == Path:
		a, b = pathParam.ReplaceAllString(a, "*"), pathParam.ReplaceAllString(b, "*")
		if f.covers(a, b) || f.covers(b, a) {
			return true
		}
	}
	i, j := strings.Index(a, "*"), strings.Index(b, "*")
	if i < 0 || j < 0 {
		return false
	}
	endA, endB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return eitherBegins(strings.TrimSuffix(a[:i], `\`), strings.TrimSuffix(b[:j], `\`)) &&
		(strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}

// intersect returns patterns for what fits both lists. Where two patterns only overlap, the second stands in.
func (f Field) intersect(ours, theirs []string) (both []string, exact bool) {
	exact = true
	for _, a := range ours {
		for _, b := range theirs {
			narrower := b
			switch {
			case f.covers(a, b):
			case f.covers(b, a):
				narrower = a
			case f.overlap(a, b):
				exact = false
			default:
				continue
			}
			if !slices.Contains(both, narrower) {
				both = append(both, narrower)
			}
		}
	}
	return both, exact
}

func eitherBegins(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// Network reads an address or a CIDR.
func Network(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err == nil
}

func network(text string) netip.Prefix {
	prefix, _ := Network(text)
	return prefix
}
