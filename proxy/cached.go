package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/proxy/internal/cache"
	"github.com/tidegate/tidegate/proxy/internal/http1"
)

// answerFromCache answers if it can. If not, it may add to the question's head
// the conditions that would revalidate what it has.
func (x *exchange) answerFromCache() bool {
	// The cache sees what the upstream would, so Vary can name tidegate's own fields.
	_, lines, _ := bytes.Cut(x.question, []byte("\n"))
	fields, err := http1.ParseFields(nil, bytes.Clone(lines))
	if err != nil {
		return false
	}
	x.visit = x.route.cache.Visit(cache.Request{
		Method: string(x.req.Method), Host: string(x.req.Host), Target: string(x.req.Target), Fields: fields,
		HasBody: len(x.req.Body) > 0 || !x.req.BodyEnded(), Credentials: x.hasCredentials(),
	})
	if x.serveCached(x.visit.Lookup(x.client.WhileConnected)) {
		return true
	}
	if x.visit.OnlyIfCached() {
		x.gatewayError(http.StatusGatewayTimeout, "the answer is not in the cache")
		return true
	}
	x.question = x.visit.AppendConditions(x.question)
	return false
}

// credentialWords are taken to mark a credential wherever they stand in a
// field's name. A wrong guess costs only a miss.
var credentialWords = []string{"auth", "cookie", "credential", "jwt", "key", "password", "secret", "session", "signature", "token"}

func (x *exchange) hasCredentials() bool {
	if x.decision.Consumer != "" {
		return true
	}
	set, _ := x.proxy.node.Rules()
	key, jwt := set.Identity.APIKey, set.Identity.JWT
	return slices.ContainsFunc(x.req.Head.Fields, func(f http1.Field) bool {
		named := func(word string) bool { return http1.ContainsFold(f.Name, word) }
		return slices.ContainsFunc(credentialWords, named) || (key != nil && f.Is(key.Header)) || (jwt != nil && f.Is(jwt.Header))
	})
}

// serveCached sends an answer from the cache, if there is one.
func (x *exchange) serveCached(stored *cache.Answer) bool {
	if stored == nil {
		return false
	}
	x.leaveGate()
	x.visit.Close()
	x.startAnswer(&stored.Head)
	if !x.ctx.IsHead() {
		for piece := range slices.Chunk(stored.Body, smallBody) {
			if len(x.out) >= smallBody && x.flush() != nil {
				x.ctx.SetConnectionClose()
				return true
			}
			x.pass(piece)
		}
	}
	x.finishAnswer()
	return true
}

// Purge removes from every route's cache the answers for a host whose path
// starts with prefix, and returns how many there were. "" stands for any.
func (p *Proxy) Purge(host, prefix string) (removed int) {
	for _, r := range *p.routes.Load() {
		if r.cache != nil {
			removed += r.cache.Purge(host, prefix)
		}
	}
	return removed
}

// PurgeHandler is Purge for the admin port. It takes {"host": ..., "path": ...},
// where either may be left out, and answers {"purged": N}.
func (p *Proxy) PurgeHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var which struct{ Host, Path string }
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10))
		decoder.DisallowUnknownFields() // a misspelt name must not purge everything
		if err := decoder.Decode(&which); err != nil && !errors.Is(err, io.EOF) {
			http.Error(w, `expected {"host": ..., "path": ...}: `+err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]int{"purged": p.Purge(which.Host, which.Path)}) // the caller has gone
	})
}
