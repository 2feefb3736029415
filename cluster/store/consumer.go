package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidegate/tidegate/rules"
)

// Bounds on one consumer.
const (
	MaxNameSize = 200 // of a consumer, plan or rule, in bytes
	MaxKeys     = 32
	MaxLimits   = 64
)

// A KeyHash is the SHA-256 of an API key, which is all that the store knows of it.
type KeyHash [sha256.Size]byte

// NewAPIKey generates an API key with 130 random bits.
func NewAPIKey() string { return "tg_" + strings.ToLower(rand.Text()) }

// HashAPIKey hashes an API key without allocating.
func HashAPIKey(key []byte) KeyHash { return sha256.Sum256(key) }

// MarshalText gives the hash in hexadecimal.
func (h KeyHash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads hexadecimal. The error leaves out the text, which may be a key by mistake.
func (h *KeyHash) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(h[:0:len(h)], text)
	if err != nil || len(raw) != len(h) {
		return fmt.Errorf("a key hash is a SHA-256 in %d hexadecimal digits", 2*len(h))
	}
	return nil
}

// A Key is one of a consumer's API keys.
type Key struct {
	Hash    KeyHash
	Expires time.Time // zero for never; kept to the second
}

// ValidAt reports whether the key has yet to expire.
func (k Key) ValidAt(now time.Time) bool { return k.Expires.IsZero() || now.Before(k.Expires) }

// A Consumer is a customer of the API. It is a comparable value; the With methods return a copy.
type Consumer struct {
	Name    string
	Plan    string
	Anchor  time.Time // the date on which its months begin, as midnight UTC; zero for the calendar's
	Revoked bool      // it has no keys, and is to be refused however else it is identified

	keys   string // packed as record.go says
	limits string
}

// Keys visits the consumer's keys, expired ones included.
func (c Consumer) Keys() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for r := (reader{rest: c.keys}); r.rest != "" && yield(r.key()); {
		}
	}
}

// WithKeys replaces the keys.
func (c Consumer) WithKeys(keys ...Key) Consumer {
	var packed []byte
	for _, k := range keys {
		packed = appendKey(packed, k)
	}
	c.keys = string(packed)
	return c
}

// HasLimits reports whether the consumer has a limit of its own under any rule.
func (c Consumer) HasLimits() bool { return c.limits != "" }

// Limit is the consumer's own limit under a rule. It does not allocate.
func (c Consumer) Limit(rule string) (rules.Limit, bool) {
	for name, limit := range c.Limits() {
		if name == rule {
			return limit, true
		}
	}
	return rules.Limit{}, false
}

// Limits visits the consumer's own limits in order of rule name.
func (c Consumer) Limits() iter.Seq2[string, rules.Limit] {
	return func(yield func(string, rules.Limit) bool) {
		for r := (reader{rest: c.limits}); r.rest != "" && yield(r.limit()); {
		}
	}
}

// WithLimits replaces the consumer's own limits, which are by rule name.
func (c Consumer) WithLimits(limits map[string]rules.Limit) Consumer {
	var packed []byte
	for _, rule := range slices.Sorted(maps.Keys(limits)) {
		packed = appendLimit(packed, rule, limits[rule])
	}
	c.limits = string(packed)
	return c
}

// Check reports the first thing that would make the store refuse the consumer by itself.
func (c Consumer) Check() error {
	if err := checkName("the name", c.Name); err != nil {
		return err
	}
	if c.Plan != "" {
		if err := checkName("the plan", c.Plan); err != nil {
			return err
		}
	}
	if len(c.keys)/keySize > MaxKeys {
		return fmt.Errorf("too many keys: the most for one consumer is %d", MaxKeys)
	}
	n := 0
	for rule, l := range c.Limits() {
		if err := checkName("a limit's rule", rule); err != nil {
			return err
		}
		if l.Count < 0 || l.Calendar > rules.Year || l.Period <= 0 && !l.Unlimited {
			return fmt.Errorf("the limit under %q has no valid count or period", rule)
		}
		if n++; n > MaxLimits {
			return fmt.Errorf("too many limits: the most for one consumer is %d", MaxLimits)
		}
	}
	return nil
}

// checkName keeps names fit for a header, a log line and a URL's path.
func checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%s is empty", what)
	case len(name) > MaxNameSize:
		return fmt.Errorf("%s is longer than %d bytes", what, MaxNameSize)
	case !utf8.ValidString(name) || strings.ContainsRune(name, utf8.RuneError):
		return fmt.Errorf("%s %q is not UTF-8", what, name)
	case strings.ContainsFunc(name, unicode.IsControl) || strings.TrimSpace(name) != name:
		return fmt.Errorf("%s %q has a control character, or space around it", what, name)
	case name == "." || name == "..":
		return fmt.Errorf("%s cannot be %q", what, name)
	}
	return nil
}
