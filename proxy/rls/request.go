package rls

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

const maxEntries = 256

// A request is a RateLimitRequest. Its text is a view of the message.
type request struct {
	domain      []byte
	descriptors []descriptor
	hits        uint32

	reader
}

type descriptor struct {
	entries []rules.Field

	hits              uint64
	hasHits, negative bool

	override    override
	hasOverride bool
}

// An override is a limit that Envoy supplies.
type override struct{ count, unit, multiplier uint32 }

func (r *request) parse(m message) error {
	*r = request{descriptors: r.descriptors[:0]}
	for f := (field{}); r.next(&m, &f); {
		switch f.tag {
		case requestDomain:
			r.domain = f.bytes
		case requestHits:
			r.hits = uint32(f.number)
		case requestDescriptor:
			if len(r.descriptors) == node.MaxItems {
				return fmt.Errorf("there are more than %d descriptors", node.MaxItems)
			}
			r.descriptors = extend(r.descriptors)
			if err := r.readDescriptor(f.bytes, &r.descriptors[len(r.descriptors)-1]); err != nil {
				return err
			}
		}
	}
	switch {
	case r.malformed:
		return errMalformed
	case len(r.domain) == 0:
		return errors.New("the domain is empty")
	case len(r.descriptors) == 0:
		return errors.New("there is no descriptor")
	}
	return nil
}

func (r *request) readDescriptor(m message, d *descriptor) error {
	*d = descriptor{entries: d.entries[:0], override: override{multiplier: 1}}
	for f := (field{}); r.next(&m, &f); {
		switch f.tag {
		case descriptorEntry:
			if len(d.entries) == maxEntries {
				return fmt.Errorf("a descriptor has more than %d entries", maxEntries)
			}
			d.entries = append(d.entries, r.readEntry(f.bytes))
		case descriptorLimit:
			r.readOverride(f.bytes, &d.override)
			d.hasOverride = true
		case descriptorHits:
			d.hits, d.hasHits = r.unwrap(f.bytes, d.hits), true
		case descriptorNegative:
			d.negative = f.number != 0
		}
	}
	return nil
}

func (r *request) readEntry(m message) (entry rules.Field) {
	for f := (field{}); r.next(&m, &f); {
		switch f.tag {
		case pairKey:
			entry.Name = f.bytes
		case pairValue:
			entry.Value = f.bytes
		}
	}
	return entry
}

func (r *request) readOverride(m message, o *override) {
	for f := (field{}); r.next(&m, &f); {
		switch f.tag {
		case overrideCount:
			o.count = uint32(f.number)
		case overrideUnit:
			o.unit = uint32(f.number)
		case overrideMultiplier:
			o.multiplier = uint32(r.unwrap(f.bytes, 0))
		}
	}
}

func (o override) limit() (rules.Limit, error) {
	if o.unit == 0 || o.unit >= uint32(len(units)) {
		return rules.Limit{}, fmt.Errorf("a limit override has the unknown unit %d", o.unit)
	}
	unit := units[o.unit]
	if o.multiplier == 0 || time.Duration(o.multiplier) > rules.MaxPeriod/unit {
		return rules.Limit{}, fmt.Errorf("a limit override has the unit_multiplier %d; its period must be from a second to ten years", o.multiplier)
	}
	return rules.Limit{Count: int64(o.count), Period: time.Duration(o.multiplier) * unit}, nil
}

// extend adds an element that keeps the memory of the last one in its place.
func extend[T any](list []T) []T {
	if len(list) < cap(list) {
		return list[:len(list)+1]
	}
	return append(list, *new(T))
}
