package admin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Access is what a handler asks of its callers.
type Access uint8

// The levels of access. Each includes those before it.
const (
	Open  Access = iota // no token: for what names no client
	Read                // either token
	Write               // the admin token
)

// The files of a data directory that hold generated tokens.
const (
	TokenFile     = "admin.token"
	ReadTokenFile = "read.token"
)

// A client that found a token on disk sends a challenge to /healthz, and the token only to the node
// that answers with its [Proof].
const (
	ChallengeHeader = "X-Tidegate-Challenge"
	ProofHeader     = "X-Tidegate-Proof"
)

const generatedPrefix = "tgadmin_"

// Tokens are the bearer tokens of a node. An empty one lets nobody in.
type Tokens struct {
	Admin, Read string
}

// NewToken generates a token with 130 random bits.
func NewToken() string { return generatedPrefix + strings.ToLower(rand.Text()) }

// LoadTokens returns the given tokens. For an empty one it takes the token that is kept in dataDir,
// and generates that the first time.
func LoadTokens(dataDir, admin, read string) (Tokens, error) {
	admin, adminErr := loadToken(admin, filepath.Join(dataDir, TokenFile))
	read, readErr := loadToken(read, filepath.Join(dataDir, ReadTokenFile))
	if err := errors.Join(adminErr, readErr); err != nil {
		return Tokens{}, fmt.Errorf("keeping a token in the data directory (TIDEGATE_TOKEN and TIDEGATE_READ_TOKEN do without): %w", err)
	}
	if admin == read {
		return Tokens{}, errors.New("the read-only token is the same as the admin token")
	}
	return Tokens{admin, read}, nil
}

func loadToken(given, path string) (string, error) {
	if given = strings.TrimSpace(given); given != "" {
		return given, nil
	}
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if token := strings.TrimSpace(string(saved)); token != "" {
		return token, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	token := NewToken()
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}

func (t Tokens) access(r *http.Request) Access {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch token = strings.TrimSpace(token); {
	case token == "" || !strings.EqualFold(scheme, "Bearer"):
		return Open
	case sameSecret(token, t.Admin):
		return Write
	case sameSecret(token, t.Read):
		return Read
	}
	return Open
}

// sameSecret compares hashes, so that its time tells neither a secret's content nor its length.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

// Proof shows that the listener at addr knows token. The address is part of it so that another
// listener cannot pass a challenge on to the node and return its answer.
func Proof(token, challenge string, addr net.Addr) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(addr.String() + " " + challenge))
	return hex.EncodeToString(mac.Sum(nil))
}

// prove answers a challenge for a generated token only: one that a person chose could be guessed
// from its proof.
func (t Tokens) prove(w http.ResponseWriter, r *http.Request) {
	addr, connected := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if challenge := r.Header.Get(ChallengeHeader); challenge != "" && connected && strings.HasPrefix(t.Admin, generatedPrefix) {
		w.Header().Set(ProofHeader, Proof(t.Admin, challenge, addr))
	}
}
