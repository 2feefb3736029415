package store

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cluster/store/internal/packed"
)

// Bounds on all consumers together.
const (
	MaxConsumers = 5_000_000
	MaxPlans     = 1000
)

// Consumers is an immutable set of consumers. Lookups take no lock and do not allocate.
type Consumers struct {
	bodies packed.Map // name -> body
	owners packed.Map // key hash -> name
	plans  map[string]int
}

// Len is the number of consumers, revoked ones included.
func (cs *Consumers) Len() int { return cs.bodies.Len() }

// Plans lists the plans that consumers have, sorted, with "" if some have none.
func (cs *Consumers) Plans() []string { return slices.Sorted(maps.Keys(cs.plans)) }

// ByName finds a consumer, which may be revoked. It does not keep name.
func (cs *Consumers) ByName(name string) (Consumer, bool) { return lookUp(&cs.bodies, name) }

// ByKey finds the consumer whose key this is, unless the key is revoked or has expired by now.
func (cs *Consumers) ByKey(hash KeyHash, now time.Time) (Consumer, bool) {
	if name, ok := cs.Owner(hash); ok {
		c, _ := cs.ByName(name)
		for k := range c.Keys() {
			if k.Hash == hash && k.ValidAt(now) {
				return c, true
			}
		}
	}
	return Consumer{}, false
}

// Owner names the consumer that holds a key, expired or not.
func (cs *Consumers) Owner(hash KeyHash) (name string, ok bool) {
	_, name, ok = cs.owners.Get(string(hash[:]))
	return name, ok
}

// All visits every consumer, in no useful order.
func (cs *Consumers) All() iter.Seq[Consumer] {
	return func(yield func(Consumer) bool) {
		for name, body := range cs.bodies.All() {
			if r := (reader{rest: body}); !yield(r.body(name)) {
				return
			}
		}
	}
}

func lookUp(bodies *packed.Map, name string) (Consumer, bool) {
	stored, body, ok := bodies.Get(name)
	if !ok {
		return Consumer{}, false
	}
	r := reader{rest: body}
	return r.body(stored), true
}

// A draft is a set of consumers being changed. After an error it must be dropped.
type draft struct {
	bodies, owners *packed.Draft
	plans          map[string]int
	scratch        []byte
}

func (cs *Consumers) edit() *draft {
	d := &draft{bodies: cs.bodies.Edit(), owners: cs.owners.Edit(), plans: map[string]int{}}
	maps.Copy(d.plans, cs.plans)
	return d
}

func (d *draft) done() *Consumers {
	return &Consumers{bodies: d.bodies.Map, owners: d.owners.Map, plans: d.plans}
}

func (d *draft) get(name string) (Consumer, bool) { return lookUp(&d.bodies.Map, name) }

// put adds c, or replaces the consumer of its name.
func (d *draft) put(c Consumer) *Error {
	if old, ok := d.get(c.Name); ok {
		if old == c {
			return nil
		}
		d.remove(old)
	}
	for k := range c.Keys() {
		if _, owner, taken := d.owners.Get(string(k.Hash[:])); taken && owner != c.Name {
			return refuse(Conflict, "a key of consumer %q already belongs to %q", c.Name, owner)
		}
		d.owners.Put(string(k.Hash[:]), c.Name)
	}
	d.scratch = c.appendBody(d.scratch[:0])
	d.bodies.Put(c.Name, string(d.scratch))
	d.plans[c.Plan]++
	switch {
	case d.bodies.Len() > MaxConsumers:
		return refuse(Invalid, "the store holds at most %d consumers", MaxConsumers)
	case len(d.plans) > MaxPlans:
		return refuse(Invalid, "there can be at most %d plans; give a consumer limits of its own instead", MaxPlans)
	}
	return nil
}

func (d *draft) remove(c Consumer) {
	for k := range c.Keys() {
		d.owners.Delete(string(k.Hash[:]))
	}
	d.bodies.Delete(c.Name)
	if d.plans[c.Plan]--; d.plans[c.Plan] == 0 {
		delete(d.plans, c.Plan)
	}
}
