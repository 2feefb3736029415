package limiter

// A view is a counter's spend as its algorithm weighs it, kept up to date as cells change so that a
// decision need not read them.
type view struct {
	at       int64   // the instant that the rest describes
	level    float64 // what is in the bucket, the current window or the log
	previous float64 // what is in the window before
	debt     float64 // admitted past the limit, and to be taken from what comes free next
	log      hitLog
}

// A spend is an amount to add to a view.
type spend struct {
	at     int64
	amount float64
	cause  cause
}

// cause says what becomes of the part of a spend that goes past the limit.
type cause uint8

const (
	raced   cause = iota // admitted in good faith, or reserved by a delay: it is repaid
	forced               // recorded knowingly: a bucket repays it, a window ends with it
	belated              // learnt after the horizon: it is not charged to later time
)

// An algorithm reads and changes views. All but advance expect a view that has been advanced.
type algorithm interface {
	// advance moves the view to a later instant.
	advance(v *view, t *terms, to int64)

	// used is how much of the allowance is taken, debt included.
	used(v *view, t *terms) float64

	// wait is how long until cost, which is within the capacity, would fit.
	wait(v *view, t *terms, cost float64) int64

	// whole is how long until nothing is used.
	whole(v *view, t *terms) int64

	add(v *view, t *terms, s spend)

	// remove takes back up to s.amount of what was spent at s.at, and returns how much that was.
	remove(v *view, t *terms, s spend) float64
}

func (v *view) advance(t *terms, to int64) {
	if to > v.at {
		t.advance(v, t, to)
		v.at = to
	}
}

func (v *view) clone() view {
	clone := *v
	clone.log = hitLog{hits: v.log.appendFrom(nil, v.log.head)}
	return clone
}

// scale changes the unit of the view.
func (v *view) scale(by float64) {
	v.level *= by
	v.previous *= by
	v.debt *= by
	for i := range v.log.hits {
		v.log.hits[i].total *= by
	}
}

// excess is how much is to be repaid.
func (v *view) excess(t *terms) float64 {
	if t.isBucket() {
		return max(v.level-t.ceiling, 0)
	}
	return v.debt
}

// forgive drops what is to be repaid.
func (v *view) forgive(t *terms) {
	if t.isBucket() {
		v.level = min(v.level, t.ceiling)
	}
	v.debt = min(v.debt, t.ceiling-t.capacity)
}

// overshoot is the part of amount that lies past capacity when it is added to level.
func overshoot(level, amount, capacity float64) float64 {
	return max(level+amount-max(level, capacity), 0)
}

// take lowers *from by up to amount, and returns by how much.
func take(from *float64, amount float64) float64 {
	taken := min(*from, amount)
	*from -= taken
	return taken
}
