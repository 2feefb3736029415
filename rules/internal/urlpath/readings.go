// Package urlpath matches request paths against patterns, in every way that a server may read them.
package urlpath

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/tidegate/tidegate/rules/internal/scan"
)

// A quirk is a point on which servers disagree.
type quirk uint8

const (
	dotSegments  quirk = 1 << iota // . and .. are resolved
	escapedDots                    // %2E counts as a dot for that
	mergeFirst                     // doubled slashes are merged before that
	escapedSlash                   // %2F separates segments
	backslash                      // so does \
	parameters                     // a segment ends at ;
	fragment                       // the path ends at #

	allQuirks = ^quirk(0)
)

// maxQuirks bounds the work for one path to 16 readings.
const maxQuirks = 4

// Readings holds what servers may take one path for. Each reading is decoded and in lower case,
// with no empty segment and no trailing slash. Its zero value is ready, and it reuses its memory.
type Readings struct {
	Raw []byte
	All [][]byte // the fully normalised one first; none if the path is empty

	// Obscure is set when the path mixes too many quirks to list its readings: it may be any path.
	Obscure bool

	buf []byte
}

// Read replaces the readings with those of raw.
func (r *Readings) Read(raw []byte) {
	r.Raw, r.All, r.Obscure, r.buf = raw, r.All[:0], false, r.buf[:0]
	if len(raw) == 0 {
		return
	}
	if isNormal(raw) {
		r.All = append(r.All, raw)
		return
	}
	present := quirksOf(raw)
	r.Obscure = bits.OnesCount8(uint8(present)) > maxQuirks
	for chosen := present; ; chosen = (chosen - 1) & present {
		start := len(r.buf)
		r.buf = appendReading(r.buf, raw, chosen|^present)
		reading := r.buf[start:]
		if !slices.ContainsFunc(r.All, func(other []byte) bool { return bytes.Equal(other, reading) }) {
			r.All = append(r.All, reading)
		}
		if chosen == 0 || r.Obscure {
			return
		}
	}
}

// AppendNormal appends the fully normalised reading of raw.
func AppendNormal(dst, raw []byte) []byte { return appendReading(dst, raw, allQuirks) }

// isNormal is a quick test for the usual path, which is its own only reading.
func isNormal(raw []byte) bool {
	for i, c := range raw {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '_':
		case c != '/' && c != '.', i > 0 && raw[i-1] == '/':
			return false
		}
	}
	return raw[0] == '/' && (len(raw) == 1 || raw[len(raw)-1] != '/')
}

// quirksOf returns the quirks that may make a difference to raw.
func quirksOf(raw []byte) (present quirk) {
	previous, doubled := byte('/'), false
	for i := 0; i < len(raw); {
		c, size := decode(raw[i:])
		switch {
		case c == '.' && (previous == '/' || previous == '.'):
			if previous == '/' {
				present |= dotSegments
			}
			if size > 1 {
				present |= escapedDots
			}
		case c == '/' && size > 1:
			present |= escapedSlash
		case c == '\\':
			present, c = present|backslash, '/'
		case c == ';':
			present |= parameters
		case c == '#' && size == 1:
			present |= fragment
		}
		doubled = doubled || i > 0 && previous == '/' && (c == '/' || c == ';')
		previous, i = c, i+size
	}
	if doubled && present&dotSegments != 0 {
		present |= mergeFirst
	}
	return present
}

func decode(raw []byte) (c byte, size int) {
	if c, ok := scan.Escape(raw); ok {
		return c, 3
	}
	return raw[0], 1
}

// appendReading appends raw as it is read by a server with those quirks.
func appendReading(dst, raw []byte, q quirk) []byte {
	if q&fragment != 0 {
		raw, _ = scan.Cut(raw, '#')
	}
	raw = bytes.TrimPrefix(raw, []byte("/"))
	start := len(dst)
	for len(raw) > 0 {
		at := len(dst)
		var escaped bool
		dst, raw, escaped = appendSegment(append(dst, '/'), raw, q)
		resolve := q&dotSegments != 0 && (!escaped || q&escapedDots != 0)
		switch segment := dst[at+1:]; {
		case len(segment) == 0 && q&mergeFirst != 0, resolve && string(segment) == ".":
			dst = dst[:at]
		case resolve && string(segment) == "..":
			dst = dst[:start+max(0, bytes.LastIndexByte(dst[start:at], '/'))]
		}
	}
	return tidy(dst, start)
}

// appendSegment decodes the first segment of raw, and reports whether it had an escape.
func appendSegment(dst, raw []byte, q quirk) (_, rest []byte, escaped bool) {
	for inParameters := false; len(raw) > 0; {
		c, size := decode(raw)
		raw = raw[size:]
		switch {
		case c == '/' && (size == 1 || q&escapedSlash != 0), c == '\\' && q&backslash != 0:
			return dst, raw, escaped
		case inParameters, c == ';' && q&parameters != 0:
			inParameters = true
		case c == '/':
			dst = append(dst, "%2f"...)
		default:
			dst, escaped = append(dst, c), escaped || size > 1
		}
	}
	return dst, nil, escaped
}

// tidy puts the path at dst[start:] in lower case, and drops its empty segments.
func tidy(dst []byte, start int) []byte {
	end := len(dst)
	for rest := dst[start:end]; len(rest) > 0; {
		var segment []byte
		if segment, rest = scan.Cut(rest, '/'); len(segment) > 0 {
			dst = scan.AppendFolded(append(dst, '/'), segment)
		}
	}
	if len(dst) == end {
		return append(dst[:start], '/')
	}
	return append(dst[:start], dst[end:]...)
}

// Segment returns the segment of a path at position i, and whether there is one.
func Segment(path []byte, i int) (segment []byte, ok bool) {
	for ; i >= 0; i-- {
		if segment, path, ok = nextSegment(path); !ok {
			break
		}
	}
	return segment, ok
}

// nextSegment splits /a/b into a and /b.
func nextSegment(path []byte) (segment, rest []byte, ok bool) {
	if len(path) == 0 || path[0] != '/' {
		return nil, nil, false
	}
	if end := bytes.IndexByte(path[1:], '/'); end >= 0 {
		return path[1 : end+1], path[end+1:], true
	}
	return path[1:], nil, true
}
