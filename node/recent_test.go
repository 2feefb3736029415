package node

import (
	"fmt"
	"reflect"
	"testing"
)

func TestRecentTurnsTalliesIntoSeconds(t *testing.T) {
	var r recent
	r.endSecond(10, []Tally{{"a", "", "admitted", 2}, {"b", "", "banned", 1}, {"b", "pro", "delayed", 3}, {"b", "pro", "refused", 1}})
	r.endSecond(11, []Tally{{"a", "", "admitted", 2}})
	r.endSecond(12, []Tally{{"a", "", "admitted", 3}, {"b", "", "shadowed", 1}})
	r.endSecond(12, []Tally{{"a", "", "admitted", 5}, {"b", "", "shadowed", 1}}) // a second that ends twice
	r.endSecond(13, []Tally{{"a", "", "admitted", 6}, {"b", "", "shadowed", 1}})
	want := []Second{
		{10, []RuleTraffic{{"b", 3, 2, 0}, {"a", 2, 0, 0}}},
		{12, []RuleTraffic{{"a", 1, 0, 0}, {"b", 0, 0, 1}}},
		{13, []RuleTraffic{{"a", 3, 0, 0}}},
	}
	if got := r.since(0); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := r.since(12); !reflect.DeepEqual(got, want[2:]) {
		t.Errorf("since 12: %v", got)
	}
}

func TestRecentIsBounded(t *testing.T) {
	var r recent
	tallies := make([]Tally, 2*rulesPerSecond)
	for end := range int64(2 * RecentSeconds) {
		for i := range tallies {
			tallies[i] = Tally{fmt.Sprint(i), "", "admitted", tallies[i].Count + uint64(i)}
		}
		r.endSecond(end, tallies)
	}
	kept := r.since(-1)
	if rules := kept[0].Rules; len(kept) != RecentSeconds || len(rules) != rulesPerSecond || rules[0].Admitted != uint64(len(tallies)-1) {
		t.Errorf("%d seconds, the first with %v", len(kept), rules)
	}
}
