// Package access says who may call the doors that trust their callers: the check API, forward auth
// and the Envoy service.
package access

import (
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// Why a caller is turned away.
var (
	ErrNetwork = errors.New("the caller's address is not among the allowed networks")
	ErrToken   = errors.New("the caller's token is missing or wrong")
)

// A Policy lets in the callers that meet all of its fields. The zero value lets in anyone.
type Policy struct {
	TLS      *tls.Config // which may ask for client certificates
	Networks []netip.Prefix
	Token    string
}

// Check returns ErrNetwork or ErrToken for a caller that is not let in. Certificates are left to TLS.
func (p *Policy) Check(caller netip.Addr, token []byte) error {
	caller = caller.Unmap().WithZone("")
	if len(p.Networks) > 0 && !slices.ContainsFunc(p.Networks, func(n netip.Prefix) bool { return n.Contains(caller) }) {
		return ErrNetwork
	}
	if p.Token != "" && subtle.ConstantTimeCompare(token, []byte(p.Token)) == 0 {
		return ErrToken
	}
	return nil
}

// Bearer returns the token in the value of an Authorization header, or nil.
func Bearer(authorization []byte) []byte {
	const scheme = "Bearer "
	if len(authorization) < len(scheme) || !strings.EqualFold(string(authorization[:len(scheme)]), scheme) {
		return nil
	}
	return authorization[len(scheme):]
}
