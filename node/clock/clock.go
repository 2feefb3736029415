// Package clock tells the time without ever stepping.
//
// A wall clock that jumps back would stop every refill, and one that jumps ahead would hand out
// fresh quotas. This clock starts at the wall time, advances with monotonic time, and closes any
// gap to the wall clock by running slightly fast or slow.
package clock

import (
	"sync/atomic"
	"time"
)

// slewRatio makes the clock gain or lose at most one part in this many.
const slewRatio = 100

// A Clock is safe for concurrent use, except that only one goroutine may call Adjust.
type Clock struct {
	wall    func() time.Time
	elapsed func() time.Duration
	course  atomic.Pointer[course]
}

// A course says that the clock read origin at the monotonic instant since, and had gap to make up.
type course struct {
	since  time.Duration
	origin int64
	gap    time.Duration
}

func (c *course) at(elapsed time.Duration) int64 {
	passed := elapsed - c.since
	most := max(passed/slewRatio, 0)
	return c.origin + int64(passed+min(max(c.gap, -most), most))
}

// System returns a clock that follows the machine's.
func System() *Clock {
	start := time.Now()
	return New(time.Now, func() time.Duration { return time.Since(start) })
}

// New returns a clock that advances with elapsed, which must be monotonic, and tends towards wall.
func New(wall func() time.Time, elapsed func() time.Duration) *Clock {
	c := &Clock{wall: wall, elapsed: elapsed}
	c.course.Store(&course{since: elapsed(), origin: wall().UnixNano()})
	return c
}

// Now returns the time in Unix nanoseconds.
func (c *Clock) Now() int64 {
	return c.course.Load().at(c.elapsed())
}

// Adjust steers the clock towards the wall clock, and returns how far ahead the wall clock is.
func (c *Clock) Adjust() time.Duration {
	elapsed := c.elapsed()
	now := c.course.Load().at(elapsed)
	gap := time.Duration(c.wall().UnixNano() - now)
	c.course.Store(&course{since: elapsed, origin: now, gap: gap})
	return gap
}
