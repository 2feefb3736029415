package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// limitFiles lets no file of the node grow past size, which is a full disk that needs no privilege.
func limitFiles(t *testing.T, n *Node, size uint64) {
	t.Helper()
	if err := unix.Prlimit(n.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
		t.Fatal(err)
	}
}

func awaitWarnings(t *testing.T, n *Node, want bool) {
	t.Helper()
	Eventually(t, func() error {
		status, err := n.Status()
		if err == nil && len(status.Warnings) > 0 != want {
			return fmt.Errorf("%s has the warnings %q", n.Name, status.Warnings)
		}
		return err
	})
}

func TestFullDiskStopsNoDecision(t *testing.T) {
	realProcesses(t)
	n := StartNode(t, "--upstream", StartUpstream(t, "app").URL)
	n.Apply(tenAYear)
	limitFiles(t, n, 0)
	wantAdmits(t, n, "ann", 4, 4)
	awaitWarnings(t, n, true)
	if add := n.Try("consumers", "add", "acme"); add.Status != 1 || !strings.Contains(add.Stderr, "file too large") {
		t.Errorf("a change that cannot be saved gave %+v, want a failure with its cause", add)
	}
	wantAdmits(t, n, "ann", 2, 2)

	limitFiles(t, n, unix.RLIM_INFINITY)
	Eventually(t, func() error {
		if add := n.Try("consumers", "add", "globex"); add.Status != 0 {
			return errors.New(add.Stderr)
		}
		return nil
	})
	awaitWarnings(t, n, false)
	n.Stop()
	n.Start()
	wantAdmits(t, n, "ann", 10, 4)
	n.Do("consumers", "get", "globex")
}

func TestAnyDamagedFileStopsNoDecision(t *testing.T) {
	realProcesses(t)
	args := []string{"--upstream", StartUpstream(t, "app").URL}
	healthy := StartNode(t, args...)
	healthy.Apply(tenAYear)
	wantAdmits(t, healthy, "ann", 4, 4)
	healthy.Stop()

	disk := os.DirFS(healthy.DataDir)
	fs.WalkDir(disk, ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := fs.ReadFile(disk, name)
		if len(data) == 0 {
			return nil
		}
		for damage, left := range map[string]string{
			"emptied": "", "cut short": string(data[:len(data)/2]), "overwritten": strings.Repeat("\xa5", len(data)),
		} {
			t.Run(name+" "+damage, func(t *testing.T) {
				n := NewNode(t, args...)
				if err := os.CopyFS(n.DataDir, disk); err != nil {
					t.Fatal(err)
				}
				WriteFile(t, filepath.Join(n.DataDir, filepath.Dir(name)), filepath.Base(name), left)
				n.Start()
				n.AwaitReady()
				wantAdmits(t, n, "bob", 11, 10)
				if name != "counters" {
					wantAdmits(t, n, "ann", 10, 6)
				}
				n.Apply(byClient("limit: 7/s"))
			})
		}
		return nil
	})
}
