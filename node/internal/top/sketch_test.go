package top

import (
	"slices"
	"strconv"
	"testing"
)

func send(s *Sketch, id uint64, refused bool) (sampled bool) {
	weight := s.Sample()
	if weight > 0 {
		s.Add(Request{ID: id, Rule: "api", Label: strconv.AppendUint(nil, id, 10), Weight: weight, Refused: refused})
	}
	return weight > 0
}

func TestIsExactWhenQuietAndForgets(t *testing.T) {
	var s Sketch
	for i := range 9 {
		send(&s, uint64(1+i%3/2), i > 5)
	}
	want := []Client{{"api", "1", 6, 2, 0, 0}, {"api", "2", 3, 1, 0, 0}}
	for minute, want := range [][]Client{want, want, nil} {
		s.Tick(int64(minute) * generationSpan)
		if got := s.Top(0); !slices.Equal(got, want) {
			t.Errorf("minute %d: got %v, want %v", minute, got, want)
		}
	}
}

func TestFindsAHeavyClientInAFloodFromFewSamples(t *testing.T) {
	const requests = 1_000_000
	var s Sketch
	samples := 0
	for i := range uint64(requests) {
		id := 100 + i
		if i%4 == 0 {
			id = 7
		}
		if send(&s, id, false) {
			samples++
		}
	}
	if got := s.Top(0)[0]; got.Key != "7" || got.Requests < requests/8 || got.Requests > requests/2 {
		t.Errorf("the top client is %+v, want 7 with about %d requests", got, requests/4)
	}
	if samples > requests/100 {
		t.Errorf("%d samples", samples)
	}
	for range 20 {
		s.Tick(0)
	}
	if weight := s.Sample(); weight != 1 {
		t.Errorf("after the flood a request stands for %d", weight)
	}
}

func TestMergeKeepsTheLatestLevel(t *testing.T) {
	older, newer := Client{"api", "a", 5, 1, 90, 1000}, Client{"api", "a", 2, 0, 40, 2000}
	want := []Client{{"api", "a", 7, 1, 40, 2000}}
	for _, clients := range [][]Client{{older, newer}, {newer, older}} {
		if got := Merge(clients); !slices.Equal(got, want) {
			t.Errorf("Merge(%v) = %v, want %v", clients, got, want)
		}
	}
}
