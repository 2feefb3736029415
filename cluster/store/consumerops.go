package store

import (
	"maps"
	"time"
)

// AddConsumer adds a consumer whose name and keys nobody has.
type AddConsumer struct {
	Consumer Consumer `json:"consumer"`
}

func (op AddConsumer) apply(s *State, _ Command) *Error {
	return s.changeConsumers(func(d *draft) *Error {
		if _, exists := d.get(op.Consumer.Name); exists {
			return refuse(Conflict, "consumer %q exists already", op.Consumer.Name)
		}
		return d.putChecked(op.Consumer)
	})
}

// SetConsumer changes a consumer's terms. It leaves alone its keys and what is not mentioned.
type SetConsumer struct {
	To         Consumer `json:"to"`               // names the consumer; its limits are added to those there
	Plan       bool     `json:"plan,omitempty"`   // take To.Plan
	Anchor     bool     `json:"anchor,omitempty"` // take To.Anchor
	DropLimits []string `json:"drop_limits,omitempty"`
}

func (op SetConsumer) apply(s *State, _ Command) *Error {
	return s.changeConsumer(op.To.Name, func(d *draft, c Consumer) *Error {
		if op.Plan {
			c.Plan = op.To.Plan
		}
		if op.Anchor {
			c.Anchor = op.To.Anchor
		}
		limits := maps.Collect(c.Limits())
		for _, rule := range op.DropLimits {
			delete(limits, rule)
		}
		maps.Insert(limits, op.To.Limits())
		return d.putChecked(c.WithLimits(limits))
	})
}

// RotateConsumer gives a consumer a new key, and reinstates it if it was revoked. Its other keys
// work for at most Grace more.
type RotateConsumer struct {
	Name  string        `json:"name"`
	Key   KeyHash       `json:"key"`
	Grace time.Duration `json:"grace,omitempty"`
}

func (op RotateConsumer) apply(s *State, cmd Command) *Error {
	return s.changeConsumer(op.Name, func(d *draft, c Consumer) *Error {
		keys := []Key{{Hash: op.Key}}
		for k := range c.Keys() {
			if end := cmd.At.Add(op.Grace); k.ValidAt(end) {
				k.Expires = end
			}
			if k.Hash != op.Key && k.ValidAt(cmd.At) {
				keys = append(keys, k)
			}
		}
		c.Revoked = false
		return d.putChecked(c.WithKeys(keys...))
	})
}

// RevokeConsumer forgets a consumer's keys and marks it revoked.
type RevokeConsumer struct {
	Name string `json:"name"`
}

func (op RevokeConsumer) apply(s *State, _ Command) *Error {
	return s.changeConsumer(op.Name, func(d *draft, c Consumer) *Error {
		c.Revoked = true
		return d.putChecked(c)
	})
}

// RemoveConsumer forgets a consumer altogether.
type RemoveConsumer struct {
	Name string `json:"name"`
}

func (op RemoveConsumer) apply(s *State, _ Command) *Error {
	return s.changeConsumer(op.Name, func(d *draft, c Consumer) *Error {
		d.remove(c)
		return nil
	})
}

func (d *draft) putChecked(c Consumer) *Error {
	if err := c.Check(); err != nil {
		return refuse(Invalid, "%v", err)
	}
	if c.Revoked {
		c = c.WithKeys()
	}
	return d.put(c)
}

func (s *State) changeConsumer(name string, change func(*draft, Consumer) *Error) *Error {
	return s.changeConsumers(func(d *draft) *Error {
		c, ok := d.get(name)
		if !ok {
			return refuse(NotFound, "there is no consumer %q", name)
		}
		return change(d, c)
	})
}

// changeConsumers makes a change to the live consumers and to those being staged, so that switching
// the stage on does not undo it. A stage that cannot take the change is given up.
func (s *State) changeConsumers(change func(*draft) *Error) *Error {
	live := s.Consumers.edit()
	if err := change(live); err != nil {
		return err
	}
	s.Consumers = live.done()
	if s.stage != nil && s.changeStage(change) != nil {
		s.stage = nil
	}
	return nil
}
