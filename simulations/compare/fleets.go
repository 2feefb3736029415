//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const (
	fleetSize = 3
	ocean     = 75 * time.Millisecond // one way
)

// apart starts servers that know nothing of each other.
func apart(start func(*trial) door) func(*trial) []door {
	return func(t *trial) (doors []door) {
		for range fleetSize {
			doors = append(doors, start(t))
		}
		return doors
	}
}

func (g tidegate) fleet(t *trial) (doors []door) {
	var seed string
	var readyURLs []string
	for i := range fleetSize {
		addr := freeAddr()
		advertised := t.far(addr)
		if i == 0 {
			seed = advertised
		}
		d, ready := g.start(t, "--region", "r"+strconv.Itoa(i), "--cluster", addr, "--advertise", advertised,
			"--join", seed, "--expect", strconv.Itoa(fleetSize))
		doors, readyURLs = append(doors, d), append(readyURLs, ready)
	}
	for _, url := range readyURLs {
		t.awaitOK(url)
	}
	return doors
}

func haproxyFleet(t *trial) (doors []door) {
	var own, far [fleetSize]string
	for i := range own {
		own[i] = freeAddr()
		far[i] = t.far(own[i])
	}
	for i := range own {
		peers := far
		peers[i] = own[i]
		doors = append(doors, haproxyAmong(t, peers[:], i))
	}
	return doors
}

func gubernatorFleet(global bool) func(*trial) []door {
	return func(t *trial) (doors []door) {
		var nodes []gubernator
		for seed := ""; len(nodes) < fleetSize; seed = nodes[0].gossip {
			nodes = append(nodes, startGubernator(t, seed, t.far))
		}
		for _, g := range nodes {
			t.await(g.seesAll)
			doors = append(doors, door{addr: g.grpc, grpc: gubernatorCall(t.quotas[0], global)})
		}
		return doors
	}
}

func (g gubernator) seesAll() error {
	answer, err := http.Get("http://" + g.http + "/v1/HealthCheck")
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	var health struct {
		Peers int `json:"peer_count"`
	}
	if err := json.NewDecoder(answer.Body).Decode(&health); err != nil || health.Peers == fleetSize {
		return err
	}
	return fmt.Errorf("a node of Gubernator sees %d peers", health.Peers)
}

// ratelimitFleet has its one Redis beside the first node.
func ratelimitFleet(t *trial) []door {
	store := redis(t)
	far := t.far(store)
	return []door{ratelimitOn(t, store), ratelimitOn(t, far), ratelimitOn(t, far)}
}
