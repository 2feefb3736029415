package rules

import (
	"time"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/scan"
)

// Identity says where a request's consumer and plan come from.
// A file without an identity section takes an API key from X-API-Key.
type Identity struct {
	APIKey  *APIKey
	JWT     *JWT
	Trusted *Trusted
}

// APIKey says where a request carries its API key. At least one place is set.
type APIKey struct {
	Header string // in Authorization, the key follows the word Bearer
	Query  string
}

// JWT says how to verify a token and read it. Exactly one of JWKS and Key is set.
type JWT struct {
	Header        string // Authorization by default, where the token follows the word Bearer
	JWKS          string // a URL
	Key           any    // *rsa.PublicKey, *ecdsa.PublicKey, ed25519.PublicKey, or an HMAC secret as []byte
	Issuer        string
	Audience      []string // any of them
	ConsumerClaim string   // sub by default
	PlanClaim     string   // plan by default
	Leeway        time.Duration
}

// Trusted says where a proxy that has authenticated the client puts its findings.
// The headers are believed only from a trusted proxy.
type Trusted struct {
	ConsumerHeader, PlanHeader string
	ConsumerAttr, PlanAttr     string
}

// CORS says which pages may read a refusal, and how many preflights an address may send.
type CORS struct {
	Origins     []string
	Credentials bool
	Preflight   Limit

	origins glob.Set
}

// Allows reports whether a page from origin may read refusals.
func (c *CORS) Allows(origin []byte) bool {
	if c == nil || len(origin) == 0 {
		return false
	}
	var buf [128]byte
	return c.origins.Match(scan.AppendFolded(buf[:0], origin))
}
