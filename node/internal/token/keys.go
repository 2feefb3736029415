package token

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

// minSecret is the shortest HMAC secret that RFC 7518 allows.
const minSecret = 32

// A keySet is the keys in force. Tokens that were verified under another are verified again.
type keySet struct {
	find     jwt.Keyfunc
	document []byte // the JWKS, if they come from one
}

// fixedKey reads a PEM public key or certificate, or else takes the text as an HMAC secret. The
// key's type decides which algorithms pass, so a public key is never used as a secret.
func fixedKey(text string) (*keySet, error) {
	key, err := parseKey(text)
	return &keySet{find: func(*jwt.Token) (any, error) { return key, nil }}, err
}

func parseKey(text string) (any, error) {
	block, _ := pem.Decode([]byte(text))
	switch {
	case block == nil && (len(text) < minSecret || strings.Contains(text, "-----")):
		return nil, fmt.Errorf("the key is neither well-formed PEM nor a secret of %d bytes or more", minSecret)
	case block == nil:
		return []byte(text), nil
	case block.Type == "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case block.Type == "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case block.Type == "CERTIFICATE":
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return cert.PublicKey, nil
	}
	return nil, errors.New("the key is a " + block.Type + ", not a public key or certificate")
}
