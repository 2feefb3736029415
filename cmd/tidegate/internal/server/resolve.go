package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/settings"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy"
)

// Secrets are not flags, which every user of the machine could read.
const (
	secretVariable    = "TIDEGATE_SECRET"
	tokenVariable     = "TIDEGATE_TOKEN"
	readTokenVariable = "TIDEGATE_READ_TOKEN"
)

// Resolve fills in what the command line left out from the environment, the file and the
// defaults, and checks that the settings fit together.
func (o *Options) Resolve() (err error) {
	if err := settings.FromEnvironment(o.flags); err != nil {
		return err
	}
	if os.Getenv(secretVariable) != "" {
		o.flags.Lookup("secret-file").Changed = true // this variable too beats the file
	}
	if o.file, o.routes, err = o.readConfig(); o.file != nil {
		err = errors.Join(err, o.file.Apply())
	}
	if err != nil {
		return err
	}
	o.routes = o.withUpstream(o.routes)
	if len(o.routes) > 0 {
		o.traffic.addr = cmp.Or(o.traffic.addr, defaultListen)
	}
	o.node.Name = cmp.Or(o.node.Name, node.DefaultName(o.node.Region))
	return errors.Join(o.check(), o.defaultDataDir())
}

// readConfig reads the --config file. Without one it returns an empty file.
func (o *Options) readConfig() (*settings.File, []proxy.Route, error) {
	if o.configFile == "" {
		return &settings.File{}, nil, nil
	}
	file, err := settings.ReadFile(o.configFile, o.flags, "routes")
	if file == nil {
		return nil, nil, err
	}
	routes, routesErr := proxy.ParseRoutes(o.configFile, file.Source)
	return file, routes, errors.Join(err, routesErr)
}

// withUpstream adds --upstream as the route that takes what the others leave.
func (o *Options) withUpstream(routes []proxy.Route) []proxy.Route {
	if len(o.upstreams) == 0 {
		return routes
	}
	return append(routes, proxy.Route{Upstreams: o.upstreams})
}

func (o *Options) check() error {
	errs := []error{o.traffic.check(), o.checkDoor.check(), o.grpcDoor.check(), o.admin.check()}
	need := func(holds bool, flag, complaint string) {
		if !holds {
			errs = append(errs, fmt.Errorf("%s %s", settings.Origin(o.flags, flag), complaint))
		}
	}
	need(o.node.Limit == "" || o.node.RulesFile == "", "limit", "and "+settings.Origin(o.flags, "rules")+" both give rules; keep one")
	need(o.drainDelay >= 0, "drain-delay", "cannot be negative")
	need(o.drainTimeout >= 0, "drain-timeout", "cannot be negative")

	const needsCluster = "needs --cluster, the address to listen on for other nodes"
	if fleet := o.node.Cluster; fleet.Listen == "" {
		need(len(fleet.Join) == 0, "join", needsCluster)
		need(fleet.Expect == 0, "expect", needsCluster)
		need(fleet.Advertise == "", "advertise", needsCluster)
	} else {
		need(len(fleet.Join) > 0 || fleet.Expect == 1, "cluster", "needs --join, or --expect 1 to found a fleet from this node")
		need(o.secretFile != "" || os.Getenv(secretVariable) != "", "cluster",
			"needs a secret, the same on every node: --secret-file or "+secretVariable+"; 'openssl rand -base64 32' makes one")
	}
	return errors.Join(errs...)
}

func (o *Options) defaultDataDir() error {
	if o.node.DataDir != "" {
		return nil
	}
	parent, err := StateDir()
	if err != nil {
		return fmt.Errorf("--data-dir is needed: %w", err)
	}
	folder := url.PathEscape(o.node.Name)
	if folder == "." || folder == ".." {
		return fmt.Errorf("--data-dir is needed: no folder can be named %q", folder)
	}
	o.node.DataDir = filepath.Join(parent, folder)
	return nil
}

// secret reads the fleet's secrets. A node that stands alone has none.
func (o *Options) secret() (string, error) {
	switch {
	case o.node.Cluster.Listen == "":
		return "", nil
	case o.secretFile == "":
		return os.Getenv(secretVariable), nil
	}
	text, err := settings.Read(o.secretFile)
	if err != nil {
		return "", fmt.Errorf("%s: %w", settings.Origin(o.flags, "secret-file"), err)
	}
	return string(text), nil
}
