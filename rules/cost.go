package rules

import (
	"bytes"
	"fmt"
	"strconv"
)

// A Cost says how much of a limit a request uses. At most one of the three sources is set.
type Cost struct {
	// Units is charged before the request goes on: the fixed cost, the reserve of a cost that comes
	// from the answer, or the cost of a request that lacks a usable RequestHeader.
	Units int64

	RequestHeader  string
	ResponseHeader string
	ResponseJSON   string // field names joined by dots
}

// FromResponse reports whether the cost is known only once the upstream has answered.
func (c *Cost) FromResponse() bool { return c.ResponseHeader != "" || c.ResponseJSON != "" }

// Of returns what to charge for the request before it goes on. Of repeated headers the highest counts.
func (c *Cost) Of(req *Request) int64 {
	cost := c.Units
	if c.RequestHeader == "" {
		return cost
	}
	for _, header := range req.Headers {
		if header.is(c.RequestHeader) {
			for value := range bytes.SplitSeq(header.Value, []byte(",")) {
				cost = max(cost, parseCost(bytes.TrimSpace(value)))
			}
		}
	}
	return cost
}

// parseCost returns 0 for what is not a whole number, and more than any limit for one that is too long.
func parseCost(digits []byte) (n int64) {
	for _, c := range bytes.TrimPrefix(digits, []byte("+")) {
		if c < '0' || c > '9' {
			return 0
		}
		n = min(n*10+int64(c-'0'), MaxCount+1)
	}
	return n
}

func (c Cost) String() string {
	switch {
	case c.RequestHeader != "":
		return "from the request's " + c.RequestHeader
	case c.FromResponse():
		return fmt.Sprintf("from the response's %s (reserve %d)", c.ResponseHeader+c.ResponseJSON, c.Units)
	}
	return strconv.FormatInt(c.Units, 10)
}
