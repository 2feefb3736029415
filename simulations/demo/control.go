package demo

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Bounds on the controls, which keep the demo within one machine's means.
const (
	MaxTraffic      = 5000 // requests a second in one region
	MaxExtraLatency = time.Second
)

// SetTraffic sets how many requests a second the client sends to a region.
func (f *Fleet) SetTraffic(region string, perSecond int) error {
	if perSecond < 0 || perSecond > MaxTraffic {
		return fmt.Errorf("traffic goes from 0 to %d requests a second, not %d", MaxTraffic, perSecond)
	}
	s, err := f.site(region)
	if err == nil {
		s.rate.Store(int64(perSecond))
	}
	return err
}

// SetExtraLatency adds to the one-way delay between any two regions. 0 restores the distances.
func (f *Fleet) SetExtraLatency(extra time.Duration) error {
	if extra < 0 || extra > MaxExtraLatency {
		return fmt.Errorf("extra latency goes from 0 to %v, not %v", MaxExtraLatency, extra)
	}
	return f.change(func() error {
		f.extra.Store(int64(extra))
		return nil
	})
}

// SetCut cuts a region off from the others, or joins it to them again. Its clients still reach it.
func (f *Fleet) SetCut(region string, cut bool) error {
	return f.change(func() error {
		s, err := f.site(region)
		if err == nil {
			s.cut.Store(cut)
		}
		return err
	})
}

// Kill stops a node without a word to the others.
func (f *Fleet) Kill(name string) error {
	return f.change(func() error {
		m, err := f.member(name)
		if err == nil {
			f.shaper.Isolate(name)
			m.stop()
		}
		return err
	})
}

// Revive starts a killed node again, from its disk.
func (f *Fleet) Revive(name string) error {
	return f.change(func() error {
		m, err := f.member(name)
		if err != nil || m.life.Load() != nil {
			return err
		}
		m.stopping.Wait()
		return m.start()
	})
}

// change makes one change to the world at a time, and brings the links into line with it.
func (f *Fleet) change(apply func() error) error {
	f.controls.Lock()
	defer f.controls.Unlock()
	if f.closed {
		return errors.New("the demo has ended")
	}
	defer f.shape()
	return apply()
}

func (f *Fleet) shape() {
	extra := time.Duration(f.extra.Load())
	f.shaper.SetDelay(func(from, to string) time.Duration {
		if from == to {
			return 0
		}
		return distances.Between(from, to) + extra
	})

	var isolated [][]string
	for _, s := range f.sites {
		if s.cut.Load() {
			isolated = append(isolated, []string{s.name})
		}
	}
	for _, m := range f.members() {
		if m.life.Load() == nil {
			isolated = append(isolated, []string{m.name})
		}
	}
	f.shaper.Heal()
	for _, group := range isolated {
		f.shaper.Isolate(group...)
	}
}

func (f *Fleet) site(name string) (*site, error) {
	if i := slices.IndexFunc(f.sites, func(s *site) bool { return s.name == name }); i >= 0 {
		return f.sites[i], nil
	}
	return nil, fmt.Errorf("the demo has no region %q", name)
}

func (f *Fleet) member(name string) (*member, error) {
	for _, m := range f.members() {
		if m.name == name {
			return m, nil
		}
	}
	return nil, fmt.Errorf("the demo has no node %q", name)
}
