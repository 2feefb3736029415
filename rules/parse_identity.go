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
	"github.com/tidegate/tidegate/rules/yamlfile"
)

const (
	defaultAPIKeyHeader = "X-API-Key"
	defaultLeeway       = 30 * time.Second
	minSecret           = 32 // RFC 7518 wants a key as long as the hash
)

// DefaultPreflight is how many CORS preflights an address may send unless the cors section says otherwise.
var DefaultPreflight = Limit{Count: 600, Period: time.Minute}

func (d *decoder) identity(n *node) (id Identity) {
	ok := d.Object(n, fields{
		"api_key": func(n *node) { id.APIKey = d.apiKey(n) },
		"jwt":     func(n *node) { id.JWT = d.jwt(n) },
		"trusted": func(n *node) { id.Trusted = d.trusted(n) },
	})
	if ok && id == (Identity{}) {
		d.Fail(n, "give at least one of api_key, jwt and trusted")
	}
	return id
}

func (d *decoder) apiKey(n *node) *APIKey {
	k := &APIKey{}
	d.Object(n, fields{"header": yamlfile.Into(d.Decoder, &k.Header, token), "query": yamlfile.Into(d.Decoder, &k.Query, yamlfile.Text)})
	if *k == (APIKey{}) {
		k.Header = defaultAPIKeyHeader
	}
	return k
}

func (d *decoder) jwt(n *node) *JWT {
	j := &JWT{Header: "Authorization", ConsumerClaim: "sub", PlanClaim: "plan", Leeway: defaultLeeway}
	ok := d.Object(n, fields{
		"header":   yamlfile.Into(d.Decoder, &j.Header, token),
		"jwks":     yamlfile.Into(d.Decoder, &j.JWKS, jwksURL),
		"key":      yamlfile.Into(d.Decoder, &j.Key, publicKey),
		"secret":   yamlfile.Into(d.Decoder, &j.Key, hmacSecret),
		"issuer":   yamlfile.Into(d.Decoder, &j.Issuer, yamlfile.Text),
		"audience": yamlfile.ListInto(d.Decoder, &j.Audience, yamlfile.Text),
		"leeway":   yamlfile.Into(d.Decoder, &j.Leeway, duration),
		"claims": func(n *node) {
			d.Object(n, fields{"consumer": yamlfile.Into(d.Decoder, &j.ConsumerClaim, yamlfile.Text), "plan": yamlfile.Into(d.Decoder, &j.PlanClaim, yamlfile.Text)})
		},
	})
	if ok && n.Stated("jwks", "key", "secret") != 1 {
		d.Fail(n, "give exactly one of jwks, key and secret")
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
		return nil, fmt.Errorf("expected a public key or a certificate, found %s", yamlfile.Quote(block.Type))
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
	ok := d.Object(n, fields{
		"consumer": d.trustedSource(&t.ConsumerHeader, &t.ConsumerAttr),
		"plan":     d.trustedSource(&t.PlanHeader, &t.PlanAttr),
	})
	if ok && *t == (Trusted{}) {
		d.Fail(n, "give consumer, plan or both")
	}
	return t
}

func (d *decoder) trustedSource(header, attr *string) func(*node) {
	return func(n *node) {
		d.Each(n, func(item *node) {
			switch part := yamlfile.Parsed(d.Decoder, item, parseKeyPart); {
			case part == nil:
			case part.source == fromHeader && *header == "":
				*header = part.name
			case part.source == fromAttr && *attr == "":
				*attr = part.name
			default:
				d.Fail(item, "expected header:NAME, attr:NAME or one of each")
			}
		})
	}
}

func (d *decoder) cors(n *node) *CORS {
	c := &CORS{Preflight: DefaultPreflight}
	ok := d.Object(n, fields{
		"origins":         yamlfile.ListInto(d.Decoder, &c.Origins, origin),
		"credentials":     yamlfile.Into(d.Decoder, &c.Credentials, yamlfile.Bool),
		"preflight_limit": yamlfile.Into(d.Decoder, &c.Preflight, ParseLimit),
	})
	if ok && c.Credentials && slices.Contains(c.Origins, "*") {
		d.Fail(n, `with credentials, name the origins in place of "*"`)
	}
	c.origins = glob.NewSet(c.Origins)
	return c
}

func origin(text string) (string, error) {
	text = scan.Fold(strings.TrimSuffix(text, "/"))
	if _, host, _ := strings.Cut(text, "://"); text != "*" && (host == "" || strings.ContainsAny(host, "/ ")) {
		return "", fmt.Errorf(`%s is not an origin like https://app.example.com, https://*.example.com or "*"`, yamlfile.Quote(text))
	}
	return text, nil
}
