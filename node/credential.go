package node

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/tidegate/tidegate/rules"
)

// credential returns the value of a header, or the bearer token of Authorization. It is consistent
// unless the request has two, of which the upstream might believe the one that was not counted.
func credential(req *rules.Request, header string) (value []byte, consistent bool) {
	const bearer = "Bearer "
	for i := range req.Headers {
		field := &req.Headers[i]
		if !isNamed(field.Name, header) {
			continue
		}
		found := field.Value
		if len(found) >= len(bearer) && isNamed(found[:len(bearer)], bearer) {
			found = found[len(bearer):]
		} else if isNamed(field.Name, "Authorization") {
			continue
		}
		if value, consistent = agree(value, bytes.TrimSpace(found)); !consistent {
			return value, false
		}
	}
	return value, true
}

// queryCredential adds the values of a query parameter to what credential has found.
func queryCredential(query []byte, name string, value []byte, consistent bool) ([]byte, bool) {
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		if key, found, _ := bytes.Cut(pair, []byte("=")); consistent && string(unescape(key)) == name {
			value, consistent = agree(value, unescape(found))
		}
	}
	return value, consistent
}

func agree(a, b []byte) (value []byte, ok bool) {
	if len(a) == 0 {
		return b, true
	}
	return a, len(b) == 0 || bytes.Equal(a, b)
}

func unescape(text []byte) []byte {
	if bytes.ContainsAny(text, "%+") {
		if plain, err := url.QueryUnescape(string(text)); err == nil {
			return []byte(plain)
		}
	}
	return text
}

// lastHeader finds the value that the nearest proxy set, even if it kept one that the client sent.
func lastHeader(req *rules.Request, name string) (value []byte) {
	for i := range req.Headers {
		if isNamed(req.Headers[i].Name, name) {
			value = req.Headers[i].Value
		}
	}
	return value
}

func isNamed(name []byte, want string) bool {
	return len(name) == len(want) && bytes.EqualFold(name, []byte(want))
}

func sharesHeader(sources *rules.Identity) bool {
	return sources.JWT != nil && sources.APIKey != nil && strings.EqualFold(sources.JWT.Header, sources.APIKey.Header)
}

func looksLikeJWT(token []byte) bool { return bytes.Count(token, []byte(".")) == 2 }
