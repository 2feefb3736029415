package rls

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net/netip"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
	"github.com/tidegate/tidegate/rules/envoyattr"
)

// Entries with a meaning of their own.
const (
	addressEntry = "remote_address" // as Envoy's action of that name writes it
	forceEntry   = "tidegate.force" // the hits are work already done; it is no part of the descriptor
)

var domainAttr, keysAttr = []byte(envoyattr.Domain), []byte(envoyattr.Keys)

// A call is one request and its decision. Calls are reused with their buffers.
type call struct {
	message  message
	request  request
	items    []node.Item // one for each descriptor
	subjects []subject   // likewise
	decision node.Decision
	response message
}

// A subject is the memory behind an item.
type subject struct {
	request rules.Request
	limit   rules.Limit
	text    []byte
}

// decide treats each descriptor as a request of its own, and spends on all of them or on none.
func (c *call) decide(ctx context.Context, n *node.Node) error {
	if err := c.request.parse(c.message); err != nil {
		return err
	}
	count := len(c.request.descriptors)
	c.items, c.subjects = c.items[:0], slices.Grow(c.subjects[:0], count)[:count]
	for i := range count {
		item, err := c.subjects[i].item(&c.request, &c.request.descriptors[i])
		if err != nil {
			return err
		}
		c.items = append(c.items, item)
	}
	if err := n.Check(c.items, &c.decision); err != nil {
		return err
	}
	if c.decision.Outcome == node.Waiting {
		c.await(ctx)
	}
	return nil
}

// await gives up in time for a refusal to arrive, since Envoy admits a request whose call times out.
func (c *call) await(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	_ = c.decision.Wait(ctx) // the outcome says what came of it
}

func (s *subject) item(r *request, d *descriptor) (item node.Item, err error) {
	before := len(d.entries)
	d.entries = slices.DeleteFunc(d.entries, func(e rules.Field) bool { return string(e.Name) == forceEntry })
	item.Cost = int64(r.hits)
	if d.hasHits {
		item.Cost = int64(min(d.hits, rules.MaxCount))
	}
	switch {
	case d.hasHits && d.hits == 0:
		item.Look = true
	case d.negative:
		item.Refund = true
	case len(d.entries) < before:
		item.Force = true
	}

	if !d.hasOverride {
		s.describe(r.domain, d.entries)
		item.Request = &s.request
		return item, nil
	}
	s.limit, err = d.override.limit()
	item.Key, item.Limit = s.overrideKey(r.domain, d.entries), &s.limit
	return item, err
}

func (s *subject) describe(domain []byte, entries []rules.Field) {
	req := &s.request
	req.Reset()
	s.text = s.text[:0]
	for i, entry := range entries {
		if i > 0 {
			s.text = append(s.text, ',')
		}
		s.text = append(s.text, entry.Name...)
	}
	req.Attrs = append(req.Attrs, rules.Field{Name: domainAttr, Value: domain}, rules.Field{Name: keysAttr, Value: s.text})
	for i, entry := range entries {
		start := len(s.text)
		s.text = envoyattr.AppendEntry(s.text, entry.Name, countKey(entries[:i], entry.Name))
		req.Attrs = append(req.Attrs, rules.Field{Name: s.text[start:], Value: entry.Value})
		if string(entry.Name) == addressEntry {
			addr, _ := netip.ParseAddr(view(entry.Value)) // other text is only an attribute
			req.Addr = addr.WithZone("")
		}
	}
}

func countKey(entries []rules.Field, key []byte) (count int) {
	for i := range entries {
		if bytes.Equal(entries[i].Name, key) {
			count++
		}
	}
	return count
}

// overrideKey names the bucket of a descriptor that brings its own limit, and so needs no rule.
func (s *subject) overrideKey(domain []byte, entries []rules.Field) string {
	key := strconv.AppendQuote(s.text[:0], view(domain))
	for _, entry := range entries {
		key = strconv.AppendQuote(append(key, ' '), view(entry.Name))
		key = strconv.AppendQuote(append(key, '='), view(entry.Value))
	}
	key = strconv.AppendInt(append(key, '/'), int64(s.limit.Period/time.Second), 10)
	if len(key) > node.MaxKeySize { // an error would let the request in
		sum := sha256.Sum256(key)
		key = append(key[:0], sum[:]...)
	}
	s.text = key
	return string(key)
}

// view is text as a string, for as long as text does not change.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
