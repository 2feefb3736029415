package e2e

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them fit at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	Main(m)
}

// realProcesses starts every test. A short run leaves them out, since the race detector, which
// such runs are for, does not see into other processes.
func realProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("starts real processes")
	}
	t.Parallel()
}

// byClient is a rules file with one rule, api, keyed by the header X-Client.
func byClient(terms string) string {
	return "rules:\n  - {name: api, key: 'header:X-Client', " + terms + "}\n"
}

// tenAYear refills too slowly for a test to notice, and has no window that could end during one.
var tenAYear = byClient("limit: 10/8760h")

func as(client string) []string { return []string{"X-Client", client} }

func wantAdmits(t *testing.T, n *Node, client string, sent, want int) {
	t.Helper()
	if got := n.Admits(sent, "/", as(client)...); got != want {
		t.Fatalf("%s admitted %d of %d requests from %s, want %d", n.Name, got, sent, client, want)
	}
}
