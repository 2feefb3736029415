package admin

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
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

// ErrUnsaved is wrapped by the error of a generated token that works but that nobody can read.
var ErrUnsaved = errors.New("a generated token cannot be kept in the data directory; TIDEGATE_TOKEN and TIDEGATE_READ_TOKEN do without")

// LoadTokens returns the given tokens. For an empty one it takes the token that is kept in dataDir,
// and generates one if that is missing or damaged. With [ErrUnsaved] the tokens are good all the same.
func LoadTokens(dataDir, admin, read string) (Tokens, error) {
	admin, adminErr := loadToken(admin, filepath.Join(dataDir, TokenFile))
	read, readErr := loadToken(read, filepath.Join(dataDir, ReadTokenFile))
	if admin == read {
		return Tokens{}, errors.New("the read-only token is the same as the admin token")
	}
	if err := cmp.Or(adminErr, readErr); err != nil {
		return Tokens{admin, read}, fmt.Errorf("%w: %w", ErrUnsaved, err)
	}
	return Tokens{admin, read}, nil
}

// generated fits only a whole token: one that a crash cut short could be guessed.
var generated = regexp.MustCompile(`^` + generatedPrefix + `[a-z2-7]{26,}$`)

func loadToken(given, path string) (string, error) {
	if given = strings.TrimSpace(given); given != "" {
		return given, nil
	}
	saved, _ := os.ReadFile(path) // what keeps it from being read shows in the write
	if saved = bytes.TrimSpace(saved); generated.Match(saved) {
		return string(saved), nil
	}
	token := NewToken()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return token, err
	}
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
	if challenge := r.Header.Get(ChallengeHeader); challenge != "" && connected && generated.MatchString(t.Admin) {
		w.Header().Set(ProofHeader, Proof(t.Admin, challenge, addr))
	}
}
