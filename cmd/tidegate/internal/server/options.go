package server

import (
	"errors"
	"net/netip"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/settings"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/node/limiter"
	"github.com/tidegate/tidegate/proxy"
	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules"
)

const defaultListen = ":8080"

// Options are the settings of a node.
type Options struct {
	flags      *pflag.FlagSet
	configFile string
	file       *settings.File // as it was at the start

	node       node.Config
	secretFile string

	traffic        port
	upstreams      []string
	routes         []proxy.Route
	healthPath     string
	limitsPath     string
	proxyProtocol  []netip.Prefix
	maxConnections int

	checkDoor, grpcDoor door

	admin port

	logLevel, logFormat, accessLog string
	drainDelay, drainTimeout       time.Duration
}

// NewOptions declares every setting as a flag. Call Resolve once the flags are parsed.
func NewOptions(flags *pflag.FlagSet) *Options {
	o := &Options{
		flags:     flags,
		node:      node.Config{Region: "default", MaxKeys: limiter.DefaultMaxKeys},
		admin:     port{addr: "127.0.0.1:7070"},
		logLevel:  "info",
		logFormat: "text",
	}
	flags.SortFlags = false
	o.declareProxy()
	o.checkDoor.declare(flags, "check", checkTokenVariable, "the check API and forward auth")
	o.grpcDoor.declare(flags, "grpc", grpcTokenVariable, "Envoy's rate limit service")
	o.declareLimits()
	o.declareFleet()
	o.declareOperation()
	return o
}

func (o *Options) declareProxy() {
	f := o.flags
	f.Var(settings.List(&o.upstreams, "URLS", upstreamURL), "upstream", "where admitted requests go, if no route takes them")
	o.traffic.declare(f, "listen", "", "the reverse proxy ("+defaultListen+" when there is an upstream or a route)")
	f.Var(settings.Value(&o.healthPath, "PATH", urlPath), "health-path", "answered on the traffic port and never limited, for load balancers")
	f.Var(settings.Value(&o.limitsPath, "PATH", urlPath), "limits-path", "where on the traffic port a client sees its own limits, at no cost")
	f.Var(settings.List(&o.node.TrustedProxies, "CIDRS", settings.Network), "trusted-proxies", "peers whose X-Forwarded-For is believed")
	f.Var(settings.List(&o.proxyProtocol, "CIDRS", settings.Network), "proxy-protocol", "peers that must send a PROXY protocol header")
	f.Var(settings.Value(&o.maxConnections, "N", settings.Count), "max-connections", "most client connections at once (by default from the open-file limit)")
}

func (o *Options) declareLimits() {
	f := o.flags
	f.Var(settings.Value(&o.node.Limit, "LIMIT", limit), "limit", "one limit per client address, such as 10/s, in place of --rules")
	f.Var(settings.Path(&o.node.RulesFile, "FILE"), "rules", "the rules; in a fleet, only until it has stored some")
	f.BoolVar(&o.node.Shadow, "shadow", false, "count and log, but refuse nothing")
	f.Var(settings.Value(&o.node.MaxKeys, "N", settings.Count), "max-keys", "most keys tracked at once, which bounds memory")
}

func (o *Options) declareFleet() {
	f, fleet := o.flags, &o.node.Cluster
	f.Var(settings.Value(&o.node.Name, "NAME", settings.Text), "name", "unique in the fleet (by default <region>-<host name>)")
	f.Var(settings.Value(&o.node.Region, "NAME", regionName), "region", "where this node is, such as eu-west-1")
	f.Var(settings.Value(&fleet.Listen, "ADDR", settings.Address), "cluster", "the UDP and TCP port for other nodes; without it the node stands alone")
	f.Var(settings.Value(&fleet.Advertise, "ADDR", settings.Text), "advertise", "the address at which other nodes reach this one")
	f.Var(settings.List(&fleet.Join, "ADDRS", settings.Text), "join", "addresses or DNS names of other nodes, tried for ever")
	f.Var(settings.Value(&fleet.Expect, "N", settings.Count), "expect", "the size of the whole first fleet")
	f.Var(settings.Path(&o.secretFile, "FILE"), "secret-file", "the fleet's secret, 16 characters or more; of several lines the first encrypts")
}

func (o *Options) declareOperation() {
	f := o.flags
	o.admin.declare(f, "admin", "admin-", "the admin API and metrics")
	f.Var(settings.Path(&o.node.DataDir, "DIR"), "data-dir", "rules, counts and tokens (by default a folder per name in the user's state directory)")
	f.Var(settings.Path(&o.configFile, "FILE"), settings.FileFlag, "YAML that holds any of these flags, and routes")
	f.Var(settings.Value(&o.logLevel, "LEVEL", settings.OneOf("debug", "info", "warn", "error")), "log-level", "debug, info, warn or error")
	f.Var(settings.Value(&o.logFormat, "FORMAT", settings.OneOf("text", "json")), "log-format", "text or json")
	f.Var(settings.Path(&o.accessLog, "FILE"), "access-log", "a JSON line for each request; - is standard output")
	f.DurationVar(&o.drainDelay, "drain-delay", 0, "after SIGTERM, how long to go on serving while health checks fail")
	f.DurationVar(&o.drainTimeout, "drain-timeout", 20*time.Second, "then, how long to wait for requests in flight")
}

func limit(text string) (string, error) {
	_, err := rules.ParseLimit(text)
	return text, err
}

func regionName(text string) (string, error) { return text, region.Check(text) }

func upstreamURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("want a URL such as http://127.0.0.1:3000")
	}
	return text, nil
}

func urlPath(text string) (string, error) {
	if text != "" && text[0] != '/' {
		return "", errors.New("want a path such as /healthz")
	}
	return text, nil
}
