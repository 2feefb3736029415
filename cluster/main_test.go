package cluster_test

import (
	"flag"
	"os"
	"testing"
)

// The tests mostly wait for timeouts, so all run at once however few the cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "32")
	os.Exit(m.Run())
}
