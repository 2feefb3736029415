package node

import (
	"cmp"
	"errors"
	"net/netip"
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
	fault      error          // why the credential that it showed does not hold
}

var (
	errUnknownKey     = errors.New("the API key is unknown, revoked or expired")
	errRevoked        = errors.New("the consumer is revoked")
	errTwoCredentials = errors.New("the request has two different credentials")
	errUnfitName      = errors.New("the consumer or plan has a control character")
)

// Trusts reports whether addr is one of the trusted proxies.
func (n *Node) Trusts(addr netip.Addr) bool { return n.proxies.Contains(addr) }

// FromGateway prepares a request that a gateway at req.Addr asks about. The gateway is believed on the
// client's address even if it is not a trusted proxy, but not on who the client is.
func (n *Node) FromGateway(req *rules.Request) {
	if !n.Trusts(req.Addr) {
		req.Addr = n.proxies.Client(req.Addr, req.Headers)
	}
}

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
	if who.fault != nil {
		*who, req.Claims = identity{fault: who.fault}, nil
	}
	req.Consumer, req.Plan = who.name, who.plan
}

func (d *Decision) readToken(req *rules.Request, who *identity) {
	sources := &d.view.book.set.Identity
	token, consistent := credential(req, sources.JWT.Header)
	switch {
	case !consistent:
		who.fault = errTwoCredentials
	case len(token) == 0, sharesHeader(sources) && !looksLikeJWT(token):
	default:
		if req.Claims, who.fault = d.view.book.verifier.Verify(token, time.Unix(0, d.now)); who.fault == nil {
			*who = d.view.named(req.Claims[sources.JWT.ConsumerClaim], req.Claims[sources.JWT.PlanClaim])
		}
	}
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
	if !consistent {
		who.fault = errTwoCredentials
	}
	if len(key) == 0 || who.fault != nil {
		return
	}
	account, ok := d.view.state.Consumers.ByKey(store.HashAPIKey(key), time.Unix(0, d.now))
	if *who = (identity{name: account.Name, plan: account.Plan, account: account}); !ok {
		who.fault = errUnknownKey
	}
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
	if name != "" || plan != "" && who.fault == nil {
		*who = d.view.named(cmp.Or(name, who.name), plan)
	}
}

// named is the identity of a client that someone else vouches for. The store adds what it knows.
func (v *view) named(name, plan string) identity {
	account, _ := v.state.Consumers.ByName(name)
	who := identity{name: name, plan: cmp.Or(plan, account.Plan), account: account}
	if account.Revoked {
		who.fault = errRevoked
	} else if strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsFunc(plan, unicode.IsControl) {
		who.fault = errUnfitName // they go into headers
	}
	return who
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
