package wire

import (
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"
)

const (
	minSecretLength = 16
	maxSecrets      = 8

	// Whoever reaches the port sees a public key, and could test guesses against it at leisure.
	stretching = 50_000
)

// ErrSecret is the error of a peer that holds none of this node's secrets.
var ErrSecret = errors.New("the secrets differ")

// A Secret is the keys that one line of text stands for.
type Secret struct {
	Gossip []byte   // encrypts packets
	Hash   [16]byte // hides client identities, in a fleet founded with this secret

	certificate tls.Certificate
	public      ed25519.PublicKey

	// Connections that were let in by this secret end with it.
	life   context.Context
	revoke context.CancelFunc
}

// ParseSecrets reads one secret from each line that is not blank.
func ParseSecrets(text string) ([]*Secret, error) {
	var secrets []*Secret
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "":
			continue
		case utf8.RuneCountInString(line) < minSecretLength:
			return nil, fmt.Errorf("line %d of the secret is shorter than %d characters", i+1, minSecretLength)
		case len(secrets) == maxSecrets:
			return nil, fmt.Errorf("the secret has more than %d lines", maxSecrets)
		}
		secret, err := derive(line)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	if len(secrets) == 0 {
		return nil, errors.New("--cluster needs a secret, in --secret-file or TIDEGATE_SECRET")
	}
	return secrets, nil
}

func derive(text string) (*Secret, error) {
	material, err := pbkdf2.Key(sha512.New, text, []byte("tidegate secret 1"), stretching, sha512.Size)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(material[:32])
	s := &Secret{Gossip: material[32:48], Hash: [16]byte(material[48:]), public: private.Public().(ed25519.PublicKey)}

	// The certificate only carries the key: nothing else in it is checked.
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, s.public, private)
	s.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
	return s, err
}

// SetSecrets replaces the secrets. The first is this node's own; a peer may hold any.
func (p *Port) SetSecrets(secrets []*Secret) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range secrets {
		if old := find(p.secrets, s.public); old != nil {
			s.life, s.revoke = old.life, old.revoke
		} else {
			s.life, s.revoke = context.WithCancel(p.life)
		}
	}
	for _, old := range p.secrets {
		if find(secrets, old.public) == nil {
			old.revoke()
		}
	}
	p.secrets = secrets
}

func find(secrets []*Secret, public any) *Secret {
	for _, s := range secrets {
		if s.public.Equal(public) {
			return s
		}
	}
	return nil
}

// tlsConfig suits both ends of one connection. It stores the secret that the peer proved in *proved.
func (p *Port) tlsConfig(proved **Secret) *tls.Config {
	p.mu.Lock()
	secrets := p.secrets
	p.mu.Unlock()
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{secrets[0].certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if *proved = find(secrets, state.PeerCertificates[0].PublicKey); *proved == nil {
				return ErrSecret
			}
			return nil
		},
	}
}
