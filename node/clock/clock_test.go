package clock

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

type machine struct {
	wall    time.Time
	elapsed time.Duration
}

func newMachine() (*machine, *Clock) {
	m := &machine{wall: time.Unix(1_800_000_000, 0)}
	return m, New(func() time.Time { return m.wall }, func() time.Duration { return m.elapsed })
}

func (m *machine) run(d time.Duration) { m.wall, m.elapsed = m.wall.Add(d), m.elapsed+d }

func TestNeverSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, c := newMachine()
		for range 50 {
			before := c.Now()
			m.wall = m.wall.Add(time.Duration(rapid.Int64Range(-int64(time.Hour), int64(time.Hour)).Draw(t, "step")))
			c.Adjust()
			passed := time.Duration(rapid.Int64Range(0, int64(time.Minute)).Draw(t, "passed"))
			m.run(passed)
			if got := time.Duration(c.Now() - before); (got - passed).Abs() > passed/slewRatio {
				t.Fatalf("the clock advanced %v in %v", got, passed)
			}
		}
	})
}

func TestCatchesUpWithTheWall(t *testing.T) {
	for _, step := range []time.Duration{time.Second, -time.Second} {
		m, c := newMachine()
		m.wall = m.wall.Add(step)
		if gap := c.Adjust(); gap != step {
			t.Errorf("gap = %v, want %v", gap, step)
		}
		m.run(2 * slewRatio * time.Second)
		if off := time.Duration(c.Now() - m.wall.UnixNano()); off != 0 {
			t.Errorf("after a step of %v the clock is still off by %v", step, off)
		}
	}
}
