package rules

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules/internal/glob"
	"github.com/tidegate/tidegate/rules/internal/scan"
)

const (
	defaultAPIKeyHeader = "X-API-Key"
	defaultLeeway       = 30 * time.Second
	minSecret           = 32 // RFC 7518 wants a key as long as the hash
)

// DefaultPreflight is how many CORS preflights an address may send unless the cors section says otherwise.
var DefaultPreflight = Limit{Count: 600, Period: time.Minute}

func (d *decoder) identity(n *node) (id Identity) {
	ok := d.object(n, fields{
		"api_key": func(n *node) { id.APIKey = d.apiKey(n) },
		"jwt":     func(n *node) { id.JWT = d.jwt(n) },
		"trusted": func(n *node) { id.Trusted = d.trusted(n) },
	})
	if ok && id == (Identity{}) {
		d.fail(n, "give at least one of api_key, jwt and trusted")
	}
	return id
}

func (d *decoder) apiKey(n *node) *APIKey {
	k := &APIKey{}
	d.object(n, fields{"header": into(d, &k.Header, token), "query": into(d, &k.Query, someText)})
	if *k == (APIKey{}) {
		k.Header = defaultAPIKeyHeader
	}
	return k
}

func (d *decoder) jwt(n *node) *JWT {
	j := &JWT{Header: "Authorization", ConsumerClaim: "sub", PlanClaim: "plan", Leeway: defaultLeeway}
	ok := d.object(n, fields{
		"header":   into(d, &j.Header, token),
		"jwks":     into(d, &j.JWKS, jwksURL),
		"key":      into(d, &j.Key, publicKey),
		"secret":   into(d, &j.Key, hmacSecret),
		"issuer":   into(d, &j.Issuer, someText),
		"audience": listInto(d, &j.Audience, someText),
		"leeway":   into(d, &j.Leeway, duration),
		"claims": func(n *node) {
			d.object(n, fields{"consumer": into(d, &j.ConsumerClaim, someText), "plan": into(d, &j.PlanClaim, someText)})
		},
	})
	if ok && stated(n, "jwks", "key", "secret") != 1 {
		d.fail(n, "give exactly one of jwks, key and secret")
	}
	return j
}

// jwksURL insists on TLS, since whoever can change the keys in transit can be any consumer.
func jwksURL(text string) (string, error) {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		addr, _ := netip.ParseAddr(u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost") {
			return text, nil
		}
	}
	return "", errors.New("expected an https URL, or an http one on loopback")
}

// publicKey never repeats its input in an error: it may be a private key given by mistake.
func publicKey(text string) (key any, err error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New(`expected a public key or a certificate in PEM; for an HMAC key, use "secret"`)
	}
	switch block.Type {
	case "PUBLIC KEY":
		key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		key, err = x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		var cert *x509.Certificate
		if cert, err = x509.ParseCertificate(block.Bytes); err == nil {
			key = cert.PublicKey
		}
	default:
		return nil, fmt.Errorf("expected a public key or a certificate, found %s", quote(block.Type))
	}
	if err != nil {
		return nil, err
	}
	switch key.(type) {
	case *rsa.PublicKey, *ecdsa.PublicKey, ed25519.PublicKey:
		return key, nil
	}
	return nil, errors.New("expected an RSA, ECDSA or Ed25519 key")
}

func hmacSecret(text string) (any, error) {
	if len(text) < minSecret {
		return nil, fmt.Errorf("it must have at least %d characters", minSecret)
	}
	if strings.Contains(text, "-----BEGIN") {
		return nil, errors.New(`this is PEM; for a public key, use "key"`)
	}
	return []byte(text), nil
}

func (d *decoder) trusted(n *node) *Trusted {
	t := &Trusted{}
	ok := d.object(n, fields{
		"consumer": d.trustedSource(&t.ConsumerHeader, &t.ConsumerAttr),
		"plan":     d.trustedSource(&t.PlanHeader, &t.PlanAttr),
	})
	if ok && *t == (Trusted{}) {
		d.fail(n, "give consumer, plan or both")
	}
	return t
}

func (d *decoder) trustedSource(header, attr *string) func(*node) {
	return func(n *node) {
		d.each(n, func(item *node) {
			switch part := parsed(d, item, parseKeyPart); {
			case part == nil:
			case part.source == fromHeader && *header == "":
				*header = part.name
			case part.source == fromAttr && *attr == "":
				*attr = part.name
			default:
				d.fail(item, "expected header:NAME, attr:NAME or one of each")
			}
		})
	}
}

func (d *decoder) cors(n *node) *CORS {
	c := &CORS{Preflight: DefaultPreflight}
	ok := d.object(n, fields{
		"origins":         listInto(d, &c.Origins, origin),
		"credentials":     into(d, &c.Credentials, boolean),
		"preflight_limit": into(d, &c.Preflight, ParseLimit),
	})
	if ok && c.Credentials && slices.Contains(c.Origins, "*") {
		d.fail(n, `with credentials, name the origins in place of "*"`)
	}
	for _, pattern := range c.Origins {
		c.origins = append(c.origins, glob.Compile(scan.Fold(pattern)))
	}
	return c
}

func origin(text string) (string, error) {
	text = strings.TrimSuffix(text, "/")
	if _, host, _ := strings.Cut(text, "://"); text != "*" && (host == "" || strings.ContainsAny(host, "/ ")) {
		return "", fmt.Errorf(`%s is not an origin like https://app.example.com, https://*.example.com or "*"`, quote(text))
	}
	return text, nil
}
