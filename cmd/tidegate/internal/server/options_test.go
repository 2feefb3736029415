package server

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func manual(t *testing.T) string {
	text, err := os.ReadFile("../../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func resolved(t *testing.T, args ...string) *Options {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", "/state")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o := NewOptions(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	if err := o.Resolve(); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestManualHasEveryFlagWithItsDefault(t *testing.T) {
	text := manual(t)
	resolved(t).flags.VisitAll(func(flag *pflag.Flag) {
		row := regexp.MustCompile("(?m)^\\|[^|]*`--" + flag.Name + "[ `][^|]*\\|([^|]*)\\|").FindStringSubmatch(text)
		switch {
		case row == nil:
			t.Errorf("--%s is not in the manual", flag.Name)
		case flag.DefValue != "0" && flag.DefValue != "false" && !strings.Contains(row[1], flag.DefValue):
			t.Errorf("the manual gives the default of --%s as %q, not %q", flag.Name, row[1], flag.DefValue)
		}
	})
}

func TestManualsExample(t *testing.T) {
	dir := t.TempDir()
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual(t))[1]
	os.WriteFile(filepath.Join(dir, "t.yaml"), []byte(example), 0o600)
	os.WriteFile(filepath.Join(dir, "secret"), []byte("from the file"), 0o600)
	args := []string{"--config", filepath.Join(dir, "t.yaml"), "--upstream", "http://fallback"}

	o := resolved(t, args...)
	if len(o.routes) != 2 || o.routes[1].Upstreams[0] != "http://fallback" || o.traffic.addr != ":8080" {
		t.Errorf("routes %+v on %q; want the file's, then --upstream, on :8080", o.routes, o.traffic.addr)
	}
	if !strings.HasPrefix(o.node.DataDir, "/state/tidegate/eu-west-1-") || len(o.node.Cluster.Join) != 3 {
		t.Errorf("the node is %+v", o.node)
	}
	if secret, err := o.secret(); secret != "from the file" {
		t.Errorf("the secret is %q (%v)", secret, err)
	}

	t.Setenv(secretVariable, "from the variable")
	if secret, err := resolved(t, args...).secret(); secret != "from the variable" {
		t.Errorf("beside the variable, the secret is %q (%v)", secret, err)
	}
	if secret, err := resolved(t, append(args, "--secret-file", filepath.Join(dir, "secret"))...).secret(); secret != "from the file" {
		t.Errorf("with the flag, the secret is %q (%v)", secret, err)
	}
}

func TestNoTrafficPortWithoutARoute(t *testing.T) {
	if o := resolved(t); o.traffic.addr != "" {
		t.Errorf("the node would listen on %s", o.traffic.addr)
	}
}
