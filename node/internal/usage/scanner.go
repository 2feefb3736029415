package usage

import (
	"math"
	"strconv"
)

// MaxCost caps what one request or answer may claim to cost, so that sums cannot overflow.
const MaxCost = 1 << 40

// ParseCost reads a decimal number that is not negative, rounded up and capped at MaxCost.
func ParseCost(text []byte) (int64, bool) {
	if len(text) == 0 || len(text) > maxNumber || text[0] < '0' || text[0] > '9' {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, false
	}
	return int64(math.Ceil(min(f, MaxCost))), true
}

const maxNumber = 32

// A scanner follows JSON byte by byte, minding only strings, objects and the wanted number.
type scanner struct {
	path    []string
	largest int64
	found   bool
	position
}

type position struct {
	depth    int // open objects
	entered  int // how many of them were reached through the path's names
	inString bool
	escaped  bool
	spelt    int  // bytes of the next name of the path that the last string matched, or -1
	wanted   bool // the value that comes next belongs to that name
	digits   int
	number   [maxNumber]byte
}

func (s *scanner) scan(c byte) {
	if s.inString {
		s.scanString(c)
		return
	}
	if s.wanted && s.entered == len(s.path)-1 && s.scanNumber(c) {
		return
	}
	switch c {
	case ' ', '\t', '\r', '\n':
		return
	case ':':
		s.wanted = s.depth == s.entered+1 && s.spelt == len(s.path[s.entered])
		return
	case '"':
		s.inString, s.spelt = true, 0
	case '{':
		s.depth++
		if s.wanted && s.entered < len(s.path)-1 {
			s.entered++
		}
	case '}':
		s.depth = max(s.depth-1, 0)
		s.entered = min(s.entered, max(s.depth-1, 0))
	}
	s.wanted = false
}

func (s *scanner) scanString(c byte) {
	name := s.path[s.entered]
	switch {
	case s.escaped:
		s.escaped = false
	case c == '"':
		s.inString = false
	case c == '\\':
		s.escaped, s.spelt = true, -1
	case s.spelt >= 0 && s.spelt < len(name) && name[s.spelt] == c:
		s.spelt++
	default:
		s.spelt = -1
	}
}

// scanNumber reports whether c is part of the wanted number, and records the number at its end.
func (s *scanner) scanNumber(c byte) bool {
	if '0' <= c && c <= '9' || s.digits > 0 && (c == '.' || c == 'e' || c == 'E' || c == '+' || c == '-') {
		if s.digits < len(s.number) {
			s.number[s.digits] = c
			s.digits++
		}
		return true
	}
	if cost, ok := ParseCost(s.number[:s.digits]); ok {
		s.largest, s.found = max(s.largest, cost), true
	}
	s.digits = 0
	return false
}
