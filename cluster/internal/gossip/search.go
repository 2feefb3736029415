package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/cluster/internal/pause"
	"github.com/tidegate/tidegate/cluster/internal/wire"
)

const (
	eagerSearch = 250 * time.Millisecond // the pause between rounds until the node has company
	calmSearch  = 2 * time.Second
	joinsAtOnce = 8
)

// search is how the node finds its fleet, at first and after every partition.
type search struct {
	looked   atomic.Bool // a round has ended without finding the node's name in use
	deferred atomic.Bool // this round has found it in use
	taken    chan error

	mu         sync.Mutex
	unanswered []string
}

// Looked reports whether the node has tried to reach the others, and is known to those that answered.
func (l *List) Looked() bool { return l.search.looked.Load() }

// Unanswered lists the seeds with an address at which the last round found no node, each with the reason.
func (l *List) Unanswered() []string {
	l.search.mu.Lock()
	defer l.search.mu.Unlock()
	return l.search.unanswered
}

func (l *List) keepSearching() {
	for l.life.Err() == nil {
		l.search.deferred.Store(false)
		l.searchOnce()
		if !l.search.deferred.Load() {
			l.search.looked.Store(true)
		}
		gap := calmSearch
		if !l.Looked() || l.config.Self().Fleet == 0 || slices.ContainsFunc(l.Live(), l.outdated) {
			gap = eagerSearch
		}
		pause.For(l.life, gap)
	}
}

// searchOnce tries each seed, and a few of the nodes that were lost.
func (l *List) searchOnce() {
	var round sync.WaitGroup
	failures := make([]error, len(l.config.Seeds))
	for i, seed := range l.config.Seeds {
		round.Go(func() { failures[i] = l.joinSeed(seed) })
	}
	round.Go(func() { _ = l.joinSome(l.lost()) }) // the table shows them as dead already
	round.Wait()

	var unanswered []string
	var alarming error
	for i, err := range failures {
		if err == nil {
			continue
		}
		unanswered = append(unanswered, fmt.Sprintf("%s: %v", l.config.Seeds[i], err))
		if len(l.Live()) == 1 || errors.Is(err, wire.ErrSecret) || errors.Is(err, wire.ErrOtherFleet) {
			alarming = errors.New(unanswered[len(unanswered)-1])
		}
	}
	if l.Looked() && l.life.Err() == nil {
		_ = l.config.Health.Report("joining", alarming)
	}
	l.search.mu.Lock()
	defer l.search.mu.Unlock()
	l.search.unanswered = unanswered
}

func (l *List) joinSeed(seed string) error {
	ctx, cancel := context.WithTimeout(l.life, calmSearch)
	defer cancel()
	addrs, err := wire.Resolve(ctx, seed, l.config.Port.Addr.Port())
	if err != nil {
		return err
	}
	return l.joinAddrs(addrs)
}

// joinAddrs succeeds if every address has a node of this fleet, since the one that is silent may be
// where the fleet is. A name may give each node in both IPv4 and IPv6, so either family will do.
func (l *List) joinAddrs(addrs []netip.AddrPort) error {
	live := l.Live()
	var errs []error
	for _, is4 := range []bool{true, false} {
		family := slices.DeleteFunc(slices.Clone(addrs), func(a netip.AddrPort) bool { return a.Addr().Is4() != is4 })
		if len(family) == 0 {
			continue
		}
		var strangers []Contact
		for _, addr := range family {
			if !slices.ContainsFunc(live, func(m Member) bool { return m.Addr == addr }) {
				strangers = append(strangers, Contact{Addr: addr})
			}
		}
		err := l.joinSome(strangers)
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return cmp.Or(errs...)
}

// outdated reports whether a live member's card is from before a founding or a recovery. Gossip can
// miss a node, and memberlist would take half a minute to repair that.
func (l *List) outdated(m Member) bool {
	return m.Alive && m.Name != l.name && m.Lineage != l.config.Self().Lineage
}

// lost lists the nodes that may be on the far side of a partition, or whose news was missed.
func (l *List) lost() (contacts []Contact) {
	for _, m := range l.Members() {
		if !m.Alive && !m.Leaving || l.outdated(m) {
			contacts = append(contacts, m.Contact)
		}
	}
	for _, c := range l.config.Remembered {
		if _, seen := l.Find(c.Name); !seen && time.Since(l.started) < keepDead {
			contacts = append(contacts, c)
		}
	}
	return contacts
}

// joinSome tries a few contacts at once, and succeeds if those were all and all answered.
func (l *List) joinSome(contacts []Contact) error {
	rand.Shuffle(len(contacts), func(i, j int) { contacts[i], contacts[j] = contacts[j], contacts[i] })
	errs := make([]error, min(len(contacts), joinsAtOnce))
	var joins sync.WaitGroup
	for i := range errs {
		joins.Go(func() { errs[i] = l.join(contacts[i]) })
	}
	joins.Wait()
	if err := cmp.Or(errs...); err != nil || len(errs) == len(contacts) {
		return err
	}
	return fmt.Errorf("%d addresses are yet to be tried", len(contacts)-len(errs))
}

func (l *List) join(c Contact) error {
	// Join keeps only the text of an error, so the greeting is tried by itself first.
	peer, err := l.probe(c)
	if err != nil || peer.Boot == l.config.Self().Boot {
		return err
	}
	if m, _ := l.Find(peer.Name); m.Alive && m.Name != l.name && l.Looked() && !l.outdated(m) {
		return nil // a load balancer, or another address of a member
	}
	if _, err = l.memberlist.Join([]string{peer.Name + "/" + c.Addr.String()}); err != nil {
		return errors.Unwrap(err) // from a list of one
	}
	return nil
}

func (l *List) probe(c Contact) (wire.Node, error) {
	stream, err := l.config.Port.Dial(l.life, c.Addr, wire.Request{Service: wire.Probe, Name: c.Name})
	if err != nil {
		return wire.Node{}, err
	}
	_ = stream.Close()
	return stream.Peer, nil
}
