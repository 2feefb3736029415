package crdt_test

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/crdt"
)

var anyCell = rapid.Custom(func(t *rapid.T) crdt.Cell {
	return crdt.Cell{
		Origin:   crdt.Origin{ID: rapid.Uint64Range(1, 3).Draw(t, "origin"), Region: "eu"},
		Slot:     rapid.Uint32Range(0, 2).Draw(t, "slot"),
		Spent:    rapid.Int64Range(0, 1000).Draw(t, "spent"),
		Refunded: rapid.Int64Range(0, 1000).Draw(t, "refunded"),
		At:       rapid.Int64Range(0, 1000).Draw(t, "at"),
	}
})

// join merges sets of cells in order, and sorts the result.
func join(sets ...[]crdt.Cell) []crdt.Cell {
	var joined crdt.Cells
	for _, c := range slices.Concat(sets...) {
		joined.Merge(c)
	}
	slices.SortFunc(joined, func(a, b crdt.Cell) int {
		return cmp.Or(cmp.Compare(a.Origin.ID, b.Origin.ID), cmp.Compare(a.Slot, b.Slot))
	})
	return joined
}

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := rapid.SliceOf(anyCell)
		a, b, c := set.Draw(t, "a"), set.Draw(t, "b"), set.Draw(t, "c")
		if !slices.Equal(join(a, b), join(b, a)) {
			t.Fatal("not commutative")
		}
		if !slices.Equal(join(join(a, b), c), join(a, join(b, c))) {
			t.Fatal("not associative")
		}
		if !slices.Equal(join(a, a), join(a)) {
			t.Fatal("not idempotent")
		}
	})
}

func TestAnyLossRepetitionOrOrderConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var truth crdt.Cells
		var deltas []crdt.Cell
		var total int64
		for _, step := range rapid.SliceOfN(anyCell, 1, 40).Draw(t, "steps") {
			total += step.Net()
			if before := truth.Find(step.Origin.ID, step.Slot); before != nil {
				step.Spent, step.Refunded = step.Spent+before.Spent, step.Refunded+before.Refunded
			}
			truth.Merge(step)
			deltas = append(deltas, step)
		}
		delivered := rapid.SliceOf(rapid.SampledFrom(deltas)).Draw(t, "delivered")

		var replica crdt.Cells
		var news int64
		for _, c := range rapid.Permutation(slices.Concat(delivered, truth)).Draw(t, "order") {
			news += replica.Merge(c)
		}
		if !slices.Equal(join(replica), join(truth)) || news != total {
			t.Fatalf("the replica holds %v and heard of %d, want %v and %d", replica, news, truth, total)
		}
	})
}
