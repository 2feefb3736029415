// Package token verifies JSON Web Tokens, and remembers the good ones so that a client pays for
// the signature check once.
package token

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"github.com/maypok86/otter/v2"

	"github.com/tidegate/tidegate/rules"
)

const (
	maxToken      = 16 << 10
	maxClaimDepth = 4
	cacheBytes    = 32 << 20
)

var errTooLong = errors.New("token is too long")

// causes are the errors that Verify gives, the most telling first. The parser's own may quote the token.
var causes = []error{
	jwt.ErrTokenExpired, jwt.ErrTokenNotValidYet, jwt.ErrTokenInvalidIssuer, jwt.ErrTokenInvalidAudience,
	jwt.ErrTokenRequiredClaimMissing, jwt.ErrTokenInvalidClaims, jwt.ErrTokenSignatureInvalid, jwt.ErrTokenMalformed,
}

// A keySet is the keys in force. Tokens that were verified under another are verified again.
type keySet struct {
	find     jwt.Keyfunc
	document []byte // the JWKS, if they come from one
}

// A verified token is remembered as its claims.
type verified struct {
	claims  map[string]string
	expires time.Time
	keys    *keySet
	size    int
}

// A Verifier is safe for concurrent use.
type Verifier struct {
	cfg       *rules.JWT
	log       *slog.Logger
	keys      atomic.Pointer[keySet]
	lastFetch atomic.Pointer[fetch]
	cache     *otter.Cache[[sha256.Size]byte, *verified]
	ctx       context.Context
	stop      context.CancelFunc
}

// New returns a verifier. One with a JWKS fetches it in the background until it is closed.
func New(cfg *rules.JWT, log *slog.Logger) *Verifier {
	v := &Verifier{cfg: cfg, log: log}
	v.cache = otter.Must(&otter.Options[[sha256.Size]byte, *verified]{
		MaximumWeight: cacheBytes,
		Weigher:       func(_ [sha256.Size]byte, t *verified) uint32 { return uint32(t.size) },
	})
	v.ctx, v.stop = context.WithCancel(context.Background())
	if cfg.JWKS != "" {
		go v.follow()
	} else {
		// The key's type decides which algorithms pass, so a public key is never used as a secret.
		v.keys.Store(&keySet{find: func(*jwt.Token) (any, error) { return cfg.Key, nil }})
	}
	return v
}

// Close stops the fetching of keys. Verify goes on working with those it has.
func (v *Verifier) Close() { v.stop() }

// Verify returns the claims of a good token, as text, with nested names joined by dots. The caller
// must not change them. It does not allocate for a token that it has seen, and waits only when the
// token's key may be in a JWKS that has yet to be fetched.
func (v *Verifier) Verify(token []byte, now time.Time) (map[string]string, error) {
	if len(token) > maxToken {
		return nil, errTooLong
	}
	digest := sha256.Sum256(token)
	known, ok := v.cache.GetIfPresent(digest)
	if !ok || known.keys != v.keys.Load() {
		var err error
		if known, err = v.check(string(token), now); err != nil {
			return nil, err
		}
		v.cache.Set(digest, known)
	}
	if !known.expires.IsZero() && !now.Before(known.expires) {
		return nil, jwt.ErrTokenExpired
	}
	return known.claims, nil
}

func (v *Verifier) check(token string, now time.Time) (*verified, error) {
	known, err := v.parse(token, now)
	// A new key may come under a new ID, under the old one or under none.
	if v.cfg.JWKS != "" && (errors.Is(err, jwkset.ErrKeyNotFound) || errors.Is(err, jwt.ErrTokenSignatureInvalid)) {
		v.awaitKeys()
		known, err = v.parse(token, now)
	}
	if err == nil {
		return known, nil
	}
	for _, cause := range causes {
		if errors.Is(err, cause) {
			return nil, cause
		}
	}
	return nil, jwt.ErrTokenUnverifiable
}

func (v *Verifier) parse(token string, now time.Time) (*verified, error) {
	keys := v.keys.Load()
	if keys == nil {
		return nil, jwkset.ErrKeyNotFound
	}
	found := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, found, keys.find, jwt.WithJSONNumber(),
		jwt.WithIssuer(v.cfg.Issuer), jwt.WithAudience(v.cfg.Audience...),
		jwt.WithLeeway(v.cfg.Leeway), jwt.WithTimeFunc(func() time.Time { return now }))
	if err != nil {
		return nil, err
	}
	const overhead = 256
	known := &verified{claims: map[string]string{}, keys: keys, size: overhead}
	if expiry, _ := found.GetExpirationTime(); expiry != nil { // the parser has checked its form
		known.expires = expiry.Add(v.cfg.Leeway)
	}
	known.add("", found, maxClaimDepth)
	return known, nil
}

func (t *verified) add(prefix string, object map[string]any, depth int) {
	for name, value := range object {
		switch value := value.(type) {
		case string:
			t.set(prefix+name, value)
		case json.Number:
			t.set(prefix+name, value.String())
		case bool:
			t.set(prefix+name, strconv.FormatBool(value))
		case map[string]any:
			if depth > 1 {
				t.add(prefix+name+".", value, depth-1)
			}
		}
	}
}

func (t *verified) set(name, value string) {
	const overhead = 64
	t.claims[name] = value
	t.size += overhead + len(name) + len(value)
}
