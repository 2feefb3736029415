package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/region"
)

// Config describes a node. The zero value stands alone, keeps nothing and has no rules.
type Config struct {
	Name    string // unique in the fleet; by default the region and the host's name
	Region  string // "default" by default
	DataDir string // for rules, consumers and the counts of long windows; "" keeps them in memory

	// The initial rules, from at most one of these. They are enforced from the first request and fill
	// an empty store. A node that stands alone also applies them whenever they have changed.
	RulesFile string
	Rules     string // the text of a rules file
	Limit     string // one rule, "default", for each address: "10/s"

	Shadow         bool           // count and log, but refuse nothing
	TrustedProxies []netip.Prefix // whose X-Forwarded-For and identity headers are believed
	MaxKeys        int            // the most keys tracked at once; 0 for the default

	// Cluster makes the node a member of a fleet. New fills in its name, region, data directory,
	// logger and callbacks.
	Cluster cluster.Config

	Logger *slog.Logger // slog.Default() by default

	// Now replaces the clock that limits are measured by, for tests. Waits still take real time.
	Now func() time.Time
}

// DefaultName is the name of a node in that region on this host, unless it is given another.
func DefaultName(region string) string {
	host, err := os.Hostname()
	if err != nil {
		host = "node"
	}
	return region + "-" + host
}

func (c *Config) complete() error {
	if c.Region == "" {
		c.Region = "default"
	}
	if c.Name == "" {
		c.Name = DefaultName(c.Region)
	}
	if c.Logger == nil {
		c.Logger = slog.Default()
	}
	switch {
	case c.RulesFile != "" && c.Rules+c.Limit != "", c.Rules != "" && c.Limit != "":
		return errors.New("give the initial rules in one way: as a file, as text or as a limit")
	case c.MaxKeys < 0:
		return fmt.Errorf("the most keys to track cannot be %d", c.MaxKeys)
	}
	return region.Check(c.Region)
}

func (c *Config) standsAlone() bool { return c.Cluster.Listen == "" }
