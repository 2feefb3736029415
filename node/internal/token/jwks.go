package token

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
)

const (
	refreshEvery = 5 * time.Minute
	retryEvery   = 10 * time.Second // while there are no keys at all
	fetchTimeout = 5 * time.Second
	maxJWKS      = 1 << 20

	// fetchPause spaces the fetches that unknown key IDs cause, since anyone can invent one.
	fetchPause = 2 * time.Second
	// maxFetchWait is how long a request with an unknown key waits for a fetch under way.
	maxFetchWait = 2 * time.Second
)

// A fetch is one attempt to read the JWKS.
type fetch struct {
	started time.Time
	done    chan struct{}
}

// follow keeps the keys fresh until the verifier is closed.
func (v *Verifier) follow() {
	for {
		<-v.refresh().done
		pause := refreshEvery
		if v.keys.Load() == nil {
			pause = retryEvery
		}
		select {
		case <-time.After(pause):
		case <-v.ctx.Done():
			return
		}
	}
}

// refresh starts a fetch unless there was one lately, and returns the latest.
func (v *Verifier) refresh() *fetch {
	last := v.lastFetch.Load()
	if last != nil && time.Since(last.started) < fetchPause {
		return last
	}
	next := &fetch{started: time.Now(), done: make(chan struct{})}
	if !v.lastFetch.CompareAndSwap(last, next) {
		return v.lastFetch.Load()
	}
	go func() {
		defer close(next.done)
		if err := v.loadKeys(); err != nil && v.ctx.Err() == nil {
			v.log.Warn("cannot fetch the JWKS; the keys fetched before stay in use", "error", err)
		}
	}()
	return next
}

// awaitKeys gives a key that was rotated in a moment ago the chance to arrive.
func (v *Verifier) awaitKeys() {
	select {
	case <-v.refresh().done:
	case <-time.After(maxFetchWait):
	}
}

func (v *Verifier) loadKeys() error {
	document, err := v.download()
	if err != nil {
		return err
	}
	if old := v.keys.Load(); old != nil && bytes.Equal(old.document, document) {
		return nil
	}
	keys, err := parseJWKS(v.ctx, document)
	if err == nil {
		v.keys.Store(keys)
	}
	return err
}

func (v *Verifier) download() ([]byte, error) {
	ctx, cancel := context.WithTimeout(v.ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, v.cfg.JWKS, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", req.URL.Redacted(), resp.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxJWKS))
}

// parseJWKS skips keys that it cannot use, as RFC 7517 asks.
func parseJWKS(ctx context.Context, document []byte) (*keySet, error) {
	var set jwkset.JWKSMarshal
	if err := json.Unmarshal(document, &set); err != nil {
		return nil, err
	}
	var usable []jwkset.JWK
	for _, marshalled := range set.Keys {
		key, err := jwkset.NewJWKFromMarshal(marshalled, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
		if err == nil && marshalled.USE != jwkset.UseEnc {
			usable = append(usable, key)
		}
	}
	if len(usable) == 0 {
		return nil, errors.New("it holds no public signing key")
	}
	storage := jwkset.NewMemoryStorage()
	if err := storage.KeyReplaceAll(ctx, usable); err != nil {
		return nil, err
	}
	keys, err := keyfunc.New(keyfunc.Options{Storage: storage})
	if err != nil {
		return nil, err
	}
	return &keySet{find: keys.Keyfunc, document: document}, nil
}
