package node_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/node"
)

func TestSurveyKeepsRegionalNamesInTheirRegion(t *testing.T) {
	const source = `rules:
  - {name: global, key: "header:X-Client", limit: 10/hour}
  - {name: regional, key: "header:X-Client", limit: 10/hour, scope: region}
  - {name: overridden, key: "header:X-Client", limit: 10/hour, regions: {eu: {scope: region}}}
`
	var fleet []*node.Node
	var join []string
	for i, region := range []string{"eu", "eu", "us"} {
		n, err := node.New(node.Config{
			Name: fmt.Sprint(region, i), Region: region, Rules: source, DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
			Cluster: cluster.Config{Listen: "127.0.0.1:0", Join: join, Expect: 3, Secret: "a secret for this test"},
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { n.Close() })
		fleet, join = append(fleet, n), []string{n.Cluster().Addr()}
	}
	served, neighbour, abroad := fleet[0], fleet[1], fleet[2]
	var d node.Decision
	items := []node.Item{{Rule: "global", Key: "ann"}, {Rule: "regional", Key: "bob"}, {Rule: "overridden", Key: "cat"}}
	if err := served.Check(items, &d); err != nil {
		t.Fatal(err)
	}

	for asker, want := range map[*node.Node][]string{neighbour: {"ann", "bob", "cat"}, abroad: {"ann"}} {
		var s node.Survey
		for deadline := time.Now().Add(time.Minute); len(s.Reports) < len(fleet) || len(s.Reports[0].Seconds) == 0; time.Sleep(20 * time.Millisecond) {
			if s = asker.Survey(t.Context(), node.RecentSeconds); time.Now().After(deadline) {
				t.Fatalf("%s has only %+v", asker.Name(), s)
			}
		}
		equal(t, "rules with traffic", len(s.Reports[0].Seconds[0].Rules), len(items))
		for _, clients := range [][]node.TopClient{s.Busiest, s.Fullest, asker.Top(t.Context(), "", 10).Clients} {
			var names []string
			for _, c := range clients {
				names = append(names, c.Key)
			}
			if slices.Sort(names); !slices.Equal(names, want) {
				t.Errorf("%s knows of %v, want %v", asker.Name(), names, want)
			}
		}
	}
}
