package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var strictThirty = byClient("limit: 30/8760h, consistency: strict")

// awaitStatus waits until a node gives a new client's first request the status.
func awaitStatus(t *testing.T, n *Node, want int) {
	t.Helper()
	Eventually(t, func() error {
		client := strconv.FormatInt(time.Now().UnixNano(), 10)
		if got := n.Get("/", as(client)...).Status; got != want {
			return fmt.Errorf("%s answers %d, want %d", n.Name, got, want)
		}
		return nil
	})
}

// passes counts the requests that are admitted. The others may get 429 or 503.
func passes(n *Node, client string, sent int) (admitted int) {
	for range sent {
		if n.Get("/", as(client)...).Status == http.StatusOK {
			admitted++
		}
	}
	return admitted
}

// admitsInAll sends a client's requests to a node until the given number have been admitted, and
// checks that no node then admits another. On a crowded machine a grant can be too late for one.
func admitsInAll(t *testing.T, f *Fleet, n *Node, client string, want int) {
	t.Helper()
	got := 0
	Eventually(t, func() error {
		if got += passes(n, client, want+5); got < want {
			return fmt.Errorf("%s admitted %d requests from %s, want %d", n.Name, got, client, want)
		}
		return nil
	})
	for _, other := range f.Nodes {
		got += passes(other, client, 2)
	}
	if got != want {
		t.Fatalf("%d requests from %s were admitted, want %d", got, client, want)
	}
}

func startStrictFleet(t *testing.T) *Fleet {
	f := StartFleet(t, FleetConfig{Rules: strictThirty, Delay: 25 * time.Millisecond})
	for _, n := range f.Nodes {
		awaitStatus(t, n, http.StatusOK)
	}
	return f
}

func TestStrictFleetIsExactAndFailsClosedInAPartition(t *testing.T) {
	realProcesses(t)
	f := startStrictFleet(t)
	us, ap := f.Nodes[0], f.Nodes[2]

	var admitted atomic.Int64
	var burst sync.WaitGroup
	for i := range 90 {
		burst.Go(func() { admitted.Add(int64(passes(f.Nodes[i%3], "everywhere", 1))) })
	}
	burst.Wait()
	admitsInAll(t, f, us, "everywhere", 30-int(admitted.Load()))
	admitsInAll(t, f, ap, "at-one-node", 30)

	f.Cut(ap)
	awaitStatus(t, ap, http.StatusServiceUnavailable)
	admitsInAll(t, f, us, "parted", 20)
	if answer := us.Get("/", as("parted")...); answer.Status != http.StatusServiceUnavailable || answer.Header.Get("Retry-After") == "" {
		t.Errorf("with the rest of the rights out of reach: %d, %v", answer.Status, answer.Header)
	}
	f.Heal()
	admitsInAll(t, f, ap, "parted", 10)
}

func TestStrictFleetLosesNothingToARestartAndAShareToACrash(t *testing.T) {
	realProcesses(t)
	f := startStrictFleet(t)
	us, eu := f.Nodes[0], f.Nodes[1]

	wantAdmits(t, eu, "ann", 4, 4)
	eu.Stop()
	eu.Start()
	awaitStatus(t, eu, http.StatusOK)
	admitsInAll(t, f, us, "ann", 26)

	eu.Kill()
	eu.Start()
	awaitStatus(t, eu, http.StatusOK)
	admitsInAll(t, f, us, "bob", 20)

	for _, n := range f.Nodes {
		n.Kill()
	}
	for _, n := range f.Nodes {
		n.Start()
	}
	awaitStatus(t, us, http.StatusTooManyRequests)
}
