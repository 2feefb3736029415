package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/cluster"
)

// fillDisk makes every write to the node's Raft log fail.
func (m *member) fillDisk() {
	m.t.Helper()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		m.t.Fatal(err)
	}
	defer full.Close()
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == filepath.Join(m.config.DataDir, "raft", "log.db") {
			fd, _ := strconv.Atoi(filepath.Base(link))
			if err := syscall.Dup3(int(full.Fd()), fd, syscall.O_CLOEXEC); err != nil {
				m.t.Fatal(err)
			}
			return
		}
	}
	m.t.Fatal("the log is not open")
}

func TestAVoterWithAFullDiskAndItsFollowerGetChanges(t *testing.T) {
	t.Parallel()
	f := found(t, cluster.Config{}, "us-1", "eu-1", "ap-1")
	voter := f.without(f.settle())[0]
	follower := start(t, voter.config.Region+"-2", cluster.Config{Join: f.addrs()})
	f = append(f, follower)
	leader := f.settle()
	if slices.Contains(leader.voters(), follower.config.Name) {
		t.Fatal("the fourth node votes")
	}
	voter.fillDisk()
	f.write(leader, "by the leader")
	voter.awaitProblem("the Raft log")
	f.write(voter, "by the voter")
	f.write(follower, "by its follower")
}
