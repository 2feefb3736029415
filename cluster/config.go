package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Config describes a node. With only Name it stands alone and keeps nothing.
type Config struct {
	Name    string // unique in the fleet
	Region  string
	DataDir string // created, made private and locked until Close; "" keeps the store in memory

	Listen    string   // host:port for UDP and TCP, where port 0 picks one; "" stands alone
	Advertise string   // host or host:port at which peers reach this node; by default from Listen
	Join      []string // host:port of other nodes, tried for ever; a DNS name may stand for many
	Expect    int      // the size of the first fleet; 0 only ever joins
	Secret    string   // one secret per line: the first encrypts, all are accepted

	// OnMessage gets what peers Send and SendReliable. It is called concurrently, possibly before Start
	// returns, and must neither block nor keep msg.
	OnMessage func(msg []byte)
	// OnPeers gets the other live nodes, sorted by name, whenever they change. Calls do not overlap.
	OnPeers func(peers []Peer)
	// OnAsk answers a peer's Ask.
	OnAsk func(ctx context.Context, request []byte) ([]byte, error)

	Shaper *Shaper      // delays and cuts what this node sends; nil for none
	Logger *slog.Logger // nil for none; the libraries' own logs are at debug level
}

const maxNameSize = 128

func (c *Config) check() error {
	if err := checkName("node name", c.Name); err != nil {
		return err
	}
	if c.Region != "" {
		if err := checkName("region", c.Region); err != nil {
			return err
		}
	}
	switch {
	case c.Expect < 0:
		return fmt.Errorf("--expect is the size of the first fleet, and cannot be %d", c.Expect)
	case c.Listen == "" && (len(c.Join) > 0 || c.Expect > 0 || c.Advertise != ""):
		return errors.New("--join, --expect and --advertise need --cluster, the address to listen on for other nodes")
	case c.Listen != "" && len(c.Join) == 0 && c.Expect == 0:
		return errors.New("--cluster needs --join, or --expect 1 to found a fleet from this node")
	}
	return nil
}

func checkName(what, name string) error {
	unfit := func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' || r == '/' || r == utf8.RuneError }
	if name == "" || len(name) > maxNameSize || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("the %s %q must be 1 to %d bytes of printable text with no space or slash", what, name, maxNameSize)
	}
	return nil
}

func (c *Config) fillDefaults() {
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.OnMessage == nil {
		c.OnMessage = func([]byte) {}
	}
	if c.OnPeers == nil {
		c.OnPeers = func([]Peer) {}
	}
	if c.OnAsk == nil {
		c.OnAsk = func(context.Context, []byte) ([]byte, error) { return nil, errors.New("it answers no queries") }
	}
}
