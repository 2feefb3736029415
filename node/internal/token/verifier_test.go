package token

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tidegate/tidegate/rules"
)

const secret = "0123456789abcdef0123456789abcdef"

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func sign(t *testing.T, method jwt.SigningMethod, key any, id string, claims jwt.MapClaims) []byte {
	t.Helper()
	token := jwt.NewWithClaims(method, claims)
	if id != "" {
		token.Header["kid"] = id
	}
	text, err := token.SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return []byte(text)
}

func verifier(t *testing.T, cfg rules.JWT) *Verifier {
	v := New(&cfg, slog.New(slog.DiscardHandler))
	t.Cleanup(v.Close)
	return v
}

func keyPair(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(append(make([]byte, ed25519.SeedSize-1), seed))
	return private.Public().(ed25519.PublicKey), private
}

func TestOnlyGoodTokensPass(t *testing.T) {
	public, private := keyPair(1)
	_, other := keyPair(2)
	der, _ := x509.MarshalPKIXPublicKey(public)
	key := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	v := verifier(t, rules.JWT{Key: public, Leeway: 10 * time.Second, Issuer: "issuer", Audience: []string{"web", "api"}})
	with := func(name string, value any) jwt.MapClaims {
		claims := jwt.MapClaims{"iss": "issuer", "aud": "api"}
		claims[name] = value
		return claims
	}
	good, eddsa := with("sub", "alice"), jwt.SigningMethodEdDSA
	for name, tc := range map[string]struct {
		token []byte
		want  error
	}{
		"good":                 {sign(t, eddsa, private, "", good), nil},
		"issuer's clock ahead": {sign(t, eddsa, private, "", with("nbf", now.Unix()+5)), nil},
		"not valid yet":        {sign(t, eddsa, private, "", with("nbf", now.Unix()+600)), jwt.ErrTokenNotValidYet},
		"within the leeway":    {sign(t, eddsa, private, "", with("exp", now.Unix()-5)), nil},
		"expired":              {sign(t, eddsa, private, "", with("exp", now.Unix()-600)), jwt.ErrTokenExpired},
		"other issuer":         {sign(t, eddsa, private, "", with("iss", "other")), jwt.ErrTokenInvalidIssuer},
		"other audience":       {sign(t, eddsa, private, "", with("aud", "other")), jwt.ErrTokenInvalidAudience},
		"other key":            {sign(t, eddsa, other, "", good), jwt.ErrTokenSignatureInvalid},
		"unsigned":             {sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", good), jwt.ErrTokenSignatureInvalid},
		"public key as secret": {sign(t, jwt.SigningMethodHS256, key, "", good), jwt.ErrTokenSignatureInvalid},
		"too long":             {sign(t, eddsa, private, "", with("x", strings.Repeat("x", maxToken))), errTooLong},
		"not a token":          {[]byte("a.b.c"), jwt.ErrTokenMalformed},
	} {
		if _, err := v.Verify(tc.token, now); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestRememberedTokenIsFreeAndStillExpires(t *testing.T) {
	v := verifier(t, rules.JWT{Key: []byte(secret)})
	token := sign(t, jwt.SigningMethodHS256, []byte(secret), "", jwt.MapClaims{
		"exp": now.Unix() + 60, "id": int64(9007199254740993), "org": map[string]any{"name": "acme", "paid": true},
	})
	claims, err := v.Verify(token, now)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"id": "9007199254740993", "org.name": "acme", "org.paid": "true", "org": ""} {
		if got := claims[name]; got != want {
			t.Errorf("claim %s is %q, want %q", name, got, want)
		}
	}
	if allocs := testing.AllocsPerRun(1000, func() { _, _ = v.Verify(token, now) }); allocs != 0 {
		t.Errorf("%v allocations for a remembered token", allocs)
	}
	if _, err := v.Verify(token, now.Add(time.Minute)); !errors.Is(err, jwt.ErrTokenExpired) {
		t.Errorf("a minute later: %v", err)
	}
}

func TestKeysRotate(t *testing.T) {
	var published, fetches atomic.Int32
	published.Store(1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		id := published.Load()
		if id == 0 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		public, _ := keyPair(byte(id))
		fmt.Fprintf(w, `{"keys": [{"kty": "unknown"}, {"kty": "OKP", "crv": "Ed25519", "kid": "%d", "x": %q}]}`,
			id, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer server.Close()
	v := verifier(t, rules.JWT{JWKS: server.URL})
	passes := func(id byte) bool {
		_, private := keyPair(id)
		_, err := v.Verify(sign(t, jwt.SigningMethodEdDSA, private, fmt.Sprint(id), jwt.MapClaims{}), now)
		return err == nil
	}
	publish := func(id int32) {
		published.Store(id)
		v.lastFetch.Store(nil) // as if the pause between fetches were over
	}

	if !passes(1) {
		t.Fatal("the first request did not wait for the keys")
	}
	publish(2)
	if !passes(2) || passes(1) {
		t.Fatal("after a rotation, only the new key is to pass")
	}
	publish(0)
	before, start := fetches.Load(), time.Now()
	for range 50 {
		if passes(3) || !passes(2) {
			t.Fatal("while the JWKS is down, the last keys are to stay in use")
		}
	}
	if got, most := fetches.Load()-before, 1+int32(time.Since(start)/fetchPause); got > most {
		t.Errorf("unknown key IDs caused %d fetches, want at most %d", got, most)
	}
}
