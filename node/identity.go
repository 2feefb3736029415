package node

import (
	"bytes"
	"cmp"
	"net/netip"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unique"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/internal/forwarded"
	"github.com/tidegate/tidegate/rules"
)

// The headers that tell an upstream who the client is. A door deletes any that the client sent.
const (
	ConsumerHeader = "X-Tidegate-Consumer"
	PlanHeader     = "X-Tidegate-Plan"
)

// An identity is who a client has proved to be.
type identity struct {
	name, plan string
	account    store.Consumer // zero if the store does not know the name
	wrong      bool           // it showed a credential that does not hold
}

// Trusts reports whether addr is one of the trusted proxies.
func (n *Node) Trusts(addr netip.Addr) bool { return n.proxies.Contains(addr) }

// identify completes a request that came from req.Addr with the client's address, consumer, plan
// and claims.
func (d *Decision) identify(req *rules.Request, who *identity) {
	viaProxy := d.node.proxies.Contains(req.Addr)
	if req.Addr = forwarded.Plain(req.Addr); viaProxy {
		req.Addr = d.node.proxies.Client(req.Addr, req.Headers)
	}
	req.Region, req.Claims = d.node.cfg.Region, nil

	set := d.view.book.set
	if set.Identity.JWT != nil {
		d.readToken(req, who)
	}
	if set.Identity.APIKey != nil && (set.NeedsIdentity || d.view.state.Consumers.Len() > 0) {
		d.readAPIKey(req, who)
	}
	if set.Identity.Trusted != nil {
		d.readTrusted(req, viaProxy, who)
	}
	if who.wrong {
		*who, req.Claims = identity{wrong: true}, nil
	}
	req.Consumer, req.Plan = who.name, who.plan
}

func (d *Decision) readToken(req *rules.Request, who *identity) {
	sources := &d.view.book.set.Identity
	token, consistent := credential(req, sources.JWT.Header)
	if consistent && (len(token) == 0 || sharesHeader(sources) && !looksLikeJWT(token)) {
		return
	}
	claims, err := d.view.book.verifier.Verify(token, time.Unix(0, d.now))
	if err != nil || !consistent {
		who.wrong = true
		return
	}
	req.Claims = claims
	*who = d.view.named(claims[sources.JWT.ConsumerClaim], claims[sources.JWT.PlanClaim])
}

func (d *Decision) readAPIKey(req *rules.Request, who *identity) {
	sources := &d.view.book.set.Identity
	key, consistent := credential(req, sources.APIKey.Header)
	if sharesHeader(sources) && looksLikeJWT(key) {
		key = nil
	}
	if name := sources.APIKey.Query; name != "" {
		key, consistent = queryCredential(req.Query, name, key, consistent)
	}
	if len(key) == 0 {
		return
	}
	account, ok := d.view.state.Consumers.ByKey(store.HashAPIKey(key), time.Unix(0, d.now))
	*who = identity{name: account.Name, plan: account.Plan, account: account, wrong: who.wrong || !ok || !consistent}
}

// readTrusted believes a proxy that has authenticated the client, whatever else the request shows.
// Attributes come from a door, never from a client.
func (d *Decision) readTrusted(req *rules.Request, viaProxy bool, who *identity) {
	read := func(attr, header string) string {
		var value []byte
		if attr != "" {
			value = req.Attr(attr)
		}
		if len(value) == 0 && header != "" && viaProxy {
			value = lastHeader(req, header)
		}
		if len(value) == 0 {
			return ""
		}
		return unique.Make(string(value)).Value() // a copy, but not one for each request
	}
	from := d.view.book.set.Identity.Trusted
	name, plan := read(from.ConsumerAttr, from.ConsumerHeader), read(from.PlanAttr, from.PlanHeader)
	if name != "" || plan != "" && !who.wrong {
		*who = d.view.named(cmp.Or(name, who.name), plan)
	}
}

// named is the identity of a client that someone else vouches for. The store adds what it knows.
func (v *view) named(name, plan string) identity {
	account, _ := v.state.Consumers.ByName(name)
	unfitForHeader := strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsFunc(plan, unicode.IsControl)
	return identity{name: name, plan: cmp.Or(plan, account.Plan), account: account, wrong: account.Revoked || unfitForHeader}
}

// blockedUntil returns the end of a block on the address or the consumer, or 0 if there is none.
func (v *view) blockedUntil(now int64, addr netip.Addr, consumer string) (end int64) {
	if v.state.Blocks.Len() == 0 {
		return 0
	}
	if until, blocked := v.state.Blocks.Addr(addr, time.Unix(0, now)); blocked {
		end = until.UnixNano()
	}
	if until, blocked := v.state.Blocks.Consumer(consumer, time.Unix(0, now)); blocked {
		end = max(end, until.UnixNano())
	}
	return end
}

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
