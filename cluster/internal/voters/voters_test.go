package voters

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/cluster/internal/replica"
)

func TestNextSettlesAndNeverRisksTheQuorum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var live []Candidate
		regions := map[string]bool{}
		for i, region := range rapid.SliceOfN(rapid.SampledFrom([]string{"us", "eu", "ap"}), 1, 12).Draw(t, "nodes") {
			live = append(live, Candidate{replica.ID(fmt.Sprint(i)), region})
			regions[region] = true
		}
		var current []replica.ID
		for _, c := range live[:rapid.IntRange(1, min(len(live), 5)).Draw(t, "seated")] {
			current = append(current, c.ID)
		}
		for i := range rapid.IntRange(0, len(current)-1).Draw(t, "dead") {
			current = append(current, replica.ID(fmt.Sprint("dead", i)))
		}

		leader := live[0].ID
		for steps := 0; ; steps++ {
			change := Next(live, current, leader)
			if change == (Change{}) {
				break
			}
			current = without(current, []replica.ID{change.Remove})
			if change.Add != "" {
				current = append(current, change.Add)
			}
			if steps > 20 || change.Remove == leader || 2*len(Absent(live, current)) >= len(current) {
				t.Fatalf("step %d, %+v, leaves %v", steps, change, current)
			}
		}

		if len(live) < 3 {
			return
		}
		for _, c := range live {
			if slices.Contains(current, c.ID) {
				delete(regions, c.Region)
			}
		}
		if want := min(5, (len(live)-1)|1); len(current) != want || len(Absent(live, current)) > 0 || len(regions) > 0 {
			t.Fatalf("settled on %v, want %d live voters, and one in each of %v", current, want, regions)
		}
	})
}
