package cluster_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/cluster/store"
)

const secret = "the-secret-of-the-tests"

// A member is a running node, with what it takes to start it again.
type member struct {
	*cluster.Cluster
	t      *testing.T
	config cluster.Config
}

// start runs a node whose name begins with its region.
func start(t *testing.T, name string, config cluster.Config) *member {
	t.Helper()
	config.Name = name
	config.Region, _, _ = strings.Cut(name, "-")
	config.Listen, config.DataDir = "127.0.0.1:0", t.TempDir()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name)
	if config.Secret == "" {
		config.Secret = secret
	}
	m := &member{t: t, config: config}
	m.start()
	return m
}

func (m *member) start() {
	m.t.Helper()
	c, err := cluster.Start(m.config)
	if err != nil {
		m.t.Fatal(err)
	}
	m.Cluster = c
	m.t.Cleanup(func() {
		if c.Addr() != "" {
			c.Crash()
		}
		_ = c.Close()
	})
}

func (m *member) wipe() { m.config.DataDir = m.t.TempDir() }

func (m *member) setRules(text string) error {
	_, err := m.Propose(m.t.Context(), store.NewCommand("test", time.Now(), store.SetRules{Source: []byte(text)}))
	return err
}

func (m *member) rules() string { return string(m.Store().State().Rules.Source) }

func (m *member) voters() (names []string) {
	for _, other := range m.Status().Members {
		if other.Voter && other.State == cluster.Alive {
			names = append(names, other.Name)
		}
	}
	return names
}

func (m *member) awaitProblem(text string) {
	m.t.Helper()
	eventually(m.t, func() error {
		if problems := strings.Join(m.Status().Problems, "\n"); !strings.Contains(problems, text) {
			return fmt.Errorf("%s reports %q, want %q", m.config.Name, problems, text)
		}
		return nil
	})
}

type fleet []*member

func found(t *testing.T, config cluster.Config, names ...string) fleet {
	t.Helper()
	config.Expect = len(names)
	var f fleet
	for _, name := range names {
		config.Join = f.addrs()
		f = append(f, start(t, name, config))
	}
	f.settle()
	return f
}

func (f fleet) addrs() (addrs []string) {
	for _, m := range f {
		addrs = append(addrs, m.Addr())
	}
	return addrs
}

func (f fleet) without(gone ...*member) fleet {
	return slices.DeleteFunc(slices.Clone(f), func(m *member) bool { return slices.Contains(gone, m) })
}

// settle waits until the nodes have arrived, see exactly each other and agree on a leader, whom it returns.
func (f fleet) settle() (leader *member) {
	f[0].t.Helper()
	eventually(f[0].t, func() error {
		name := f[0].Status().Leader
		i := slices.IndexFunc(f, func(m *member) bool { return m.config.Name == name })
		for _, m := range f {
			if s := m.Status(); i < 0 || !m.Synced() || s.Leader != name || len(m.Peers()) != len(f)-1 {
				return fmt.Errorf("%s, synced %v, has not settled: %+v", m.config.Name, m.Synced(), s)
			}
		}
		leader = f[i]
		return nil
	})
	return leader
}

// write changes the rules through one node and waits until all have them.
func (f fleet) write(via *member, text string) {
	via.t.Helper()
	if err := via.setRules(text); err != nil {
		via.t.Fatalf("a write through %s: %v", via.config.Name, err)
	}
	f.awaitRules(text)
}

func (f fleet) awaitRules(text string) {
	f[0].t.Helper()
	eventually(f[0].t, func() (err error) {
		for _, m := range f {
			if m.rules() != text {
				err = errors.Join(err, fmt.Errorf("%s has the rules %q, want %q", m.config.Name, m.rules(), text))
			}
		}
		return err
	})
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
