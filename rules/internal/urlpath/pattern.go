package urlpath

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/scan"
)

// A Pattern is a path such as /login, /api/* or /users/{id}.
type Pattern struct {
	Text     string
	Segments []glob.Glob // for a reading
	Below    bool        // whether more segments may follow

	written []glob.Glob // for the raw path
	params  map[string]int
}

const maxSegments = 32

var paramSyntax = regexp.MustCompile(`^([^{}*]*)\{([\w-]+)\}([^{}*]*)$`)

// Compile reads a pattern. A star stays within its segment, except that a last one also covers all below.
func Compile(text string) (*Pattern, error) {
	p := &Pattern{Text: text, Below: strings.HasSuffix(text, "*")}
	if text != "*" && !strings.HasPrefix(text, "/") {
		return nil, errors.New("must start with /")
	}
	if strings.ContainsAny(text, "?#") {
		return nil, errors.New("holds a ? or a #; the query has a field of its own")
	}
	segments := strings.Split(strings.TrimPrefix(text, "/"), "/")
	if len(segments) > maxSegments {
		return nil, fmt.Errorf("has more than %d segments", maxSegments)
	}
	if last := len(segments) - 1; p.Below && strings.Trim(segments[last], "*") == "" {
		segments = segments[:last]
	}
	for _, segment := range segments {
		if err := p.add(segment); err != nil {
			return nil, err
		}
	}
	if p.Segments == nil && !p.Below {
		p.Segments = []glob.Glob{glob.Compile("")}
	}
	return p, nil
}

func (p *Pattern) add(segment string) error {
	pieces, wildcard := strings.Split(segment, "*"), "*"
	switch param := paramSyntax.FindStringSubmatch(segment); {
	case segment == "." || segment == "..":
		return errors.New("holds a dot segment; write the path that it leads to")
	case segment == "**":
		return errors.New("has ** before its end; use path_regex")
	case param != nil:
		if p.Binds(param[2]) {
			return fmt.Errorf("has {%s} twice", param[2])
		}
		if p.params == nil {
			p.params = map[string]int{}
		}
		p.params[param[2]] = len(p.Segments)
		pieces, wildcard = []string{param[1], param[3]}, "?*"
	case strings.ContainsAny(segment, "{}"):
		return errors.New("has a parameter that is not like {id}, with at most one in a segment")
	}
	p.written = append(p.written, join(pieces, wildcard, onTheWire))
	if segment != "" {
		p.Segments = append(p.Segments, join(pieces, wildcard, normalise))
	}
	return nil
}

func join(pieces []string, wildcard string, convert func(string) string) glob.Glob {
	literals := make([]string, len(pieces))
	for i, piece := range pieces {
		literals[i] = glob.Escape(convert(piece))
	}
	return glob.Compile(strings.Join(literals, wildcard))
}

func normalise(piece string) string {
	return strings.ReplaceAll(scan.Fold(string(scan.AppendUnescaped(nil, []byte(piece), '+'))), "/", "%2f")
}

// onTheWire escapes what a client cannot send as it is.
func onTheWire(piece string) string {
	var out []byte
	for _, c := range []byte(piece) {
		if c <= ' ' || c > '~' {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// MayFit reports whether some server may take the path for one that fits.
func (p *Pattern) MayFit(r *Readings) bool { return r.Obscure || p.firstFit(r) != nil }

// MustFit reports whether the path fits as it was sent, and however it is read.
func (p *Pattern) MustFit(r *Readings) bool {
	if p.Segments == nil {
		return len(r.All) > 0
	}
	for _, reading := range r.All {
		if !p.fits(p.Segments, reading) {
			return false
		}
	}
	return !r.Obscure && p.fits(p.written, r.Raw)
}

func (p *Pattern) firstFit(r *Readings) []byte {
	for _, reading := range r.All {
		if p.fits(p.Segments, reading) {
			return reading
		}
	}
	return nil
}

func (p *Pattern) fits(segments []glob.Glob, path []byte) bool {
	for i := range segments {
		segment, rest, ok := nextSegment(path)
		if !ok || !segments[i].Match(segment) {
			return false
		}
		path = rest
	}
	return p.Below || len(path) == 0
}

// Binds reports whether the pattern has a parameter of that name.
func (p *Pattern) Binds(name string) bool {
	_, ok := p.params[name]
	return ok
}

// Param returns a parameter's value in the most normal reading that fits, or nil.
func (p *Pattern) Param(r *Readings, name string) []byte {
	i, bound := p.params[name]
	segment, found := Segment(p.firstFit(r), i)
	if !bound || !found {
		return nil
	}
	return segment[len(p.Segments[i].Prefix()) : len(segment)-len(p.Segments[i].Suffix())]
}

func (p *Pattern) String() string { return p.Text }

// Covers reports whether every path that fits narrow fits p.
func (p *Pattern) Covers(narrow *Pattern) bool {
	if extra := len(narrow.Segments) - len(p.Segments); extra < 0 || !p.Below && (extra > 0 || narrow.Below) {
		return false
	}
	return slices.EqualFunc(p.Segments, narrow.Segments[:len(p.Segments)], glob.Covers)
}
