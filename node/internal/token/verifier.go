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
)

const (
	maxToken      = 16 << 10
	maxClaimDepth = 4
	cacheBytes    = 32 << 20

	// earlyLeeway lets in a token whose issuer's clock is ahead of ours. Expiry gets no leeway.
	earlyLeeway = 30 * time.Second
)

// Why a token is refused. Neither quotes it.
var (
	ErrInvalid = errors.New("the token is not valid")
	ErrExpired = errors.New("the token has expired")
)

// Config says whose tokens to believe. It has either JWKS or Key.
type Config struct {
	JWKS     string // a URL
	Key      string // a PEM public key or certificate, or an HMAC secret
	Issuer   string
	Audience []string // any one of them
	Logger   *slog.Logger
}

// Claims are those of a verified token, as text. A nested claim is named by its path: "org.id".
type Claims struct {
	values  map[string]string
	expires time.Time
	keys    *keySet
	size    int
}

// Get returns a claim, or "" if the token has no such string, number or boolean.
func (c *Claims) Get(name string) string { return c.values[name] }

// A Verifier is safe for concurrent use.
type Verifier struct {
	cfg       Config
	keys      atomic.Pointer[keySet]
	lastFetch atomic.Pointer[fetch]
	cache     *otter.Cache[[sha256.Size]byte, *Claims]
	ctx       context.Context
	stop      context.CancelFunc
}

// New returns a verifier. One with a JWKS fetches it in the background until it is closed.
func New(cfg Config) (*Verifier, error) {
	v := &Verifier{cfg: cfg}
	if cfg.JWKS == "" {
		keys, err := fixedKey(cfg.Key)
		if err != nil {
			return nil, err
		}
		v.keys.Store(keys)
	}
	v.cache = otter.Must(&otter.Options[[sha256.Size]byte, *Claims]{
		MaximumWeight: cacheBytes,
		Weigher:       func(_ [sha256.Size]byte, c *Claims) uint32 { return uint32(c.size) },
	})
	v.ctx, v.stop = context.WithCancel(context.Background())
	if cfg.JWKS != "" {
		go v.follow()
	}
	return v, nil
}

// Close stops the fetching of keys. Verify goes on working with those it has.
func (v *Verifier) Close() { v.stop() }

// Verify returns the claims of a good token. It does not allocate for one that it has seen, and
// waits only when the token's key may be in a JWKS that has yet to be fetched.
func (v *Verifier) Verify(token []byte, now time.Time) (*Claims, error) {
	if len(token) > maxToken {
		return nil, ErrInvalid
	}
	digest := sha256.Sum256(token)
	claims, ok := v.cache.GetIfPresent(digest)
	if !ok || claims.keys != v.keys.Load() {
		var err error
		if claims, err = v.check(string(token), now); err != nil {
			return nil, err
		}
		v.cache.Set(digest, claims)
	}
	if !claims.expires.IsZero() && !now.Before(claims.expires) {
		return nil, ErrExpired
	}
	return claims, nil
}

func (v *Verifier) check(token string, now time.Time) (*Claims, error) {
	claims, err := v.parse(token, now)
	// A new key may come under a new ID, under the old one or under none.
	if v.cfg.JWKS != "" && (errors.Is(err, jwkset.ErrKeyNotFound) || errors.Is(err, jwt.ErrTokenSignatureInvalid)) {
		v.awaitKeys()
		claims, err = v.parse(token, now)
	}
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return nil, ErrExpired
	case err != nil:
		return nil, ErrInvalid
	}
	return claims, nil
}

func (v *Verifier) parse(token string, now time.Time) (*Claims, error) {
	keys := v.keys.Load()
	if keys == nil {
		return nil, jwkset.ErrKeyNotFound
	}
	found := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, found, keys.find, jwt.WithJSONNumber(),
		jwt.WithIssuer(v.cfg.Issuer), jwt.WithAudience(v.cfg.Audience...),
		jwt.WithLeeway(earlyLeeway), jwt.WithTimeFunc(func() time.Time { return now }))
	if err != nil {
		return nil, err
	}
	const overhead = 256
	claims := &Claims{values: map[string]string{}, keys: keys, size: overhead}
	if expiry, _ := found.GetExpirationTime(); expiry != nil { // the parser has checked its form
		claims.expires = expiry.Time
	}
	claims.add("", found, maxClaimDepth)
	return claims, nil
}

func (c *Claims) add(prefix string, object map[string]any, depth int) {
	for name, value := range object {
		switch value := value.(type) {
		case string:
			c.set(prefix+name, value)
		case json.Number:
			c.set(prefix+name, value.String())
		case bool:
			c.set(prefix+name, strconv.FormatBool(value))
		case map[string]any:
			if depth > 1 {
				c.add(prefix+name+".", value, depth-1)
			}
		}
	}
}

func (c *Claims) set(name, value string) {
	const overhead = 64
	c.values[name] = value
	c.size += overhead + len(name) + len(value)
}
