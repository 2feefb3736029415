package usage

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const none = -1

var totalTokens = []string{"usage", "total_tokens"}

func measure(body string, events bool, chunk int) int64 {
	var m Meter
	m.Reset(totalTokens, events)
	for len(body) > 0 {
		n := min(chunk, len(body))
		m.Scan([]byte(body[:n]))
		body = body[n:]
	}
	if value, found := m.Value(); found {
		return value
	}
	return none
}

func TestMeter(t *testing.T) {
	for name, tc := range map[string]struct {
		body   string
		events bool
		want   int64
	}{
		"plain":            {`{"id":1,"usage":{"prompt_tokens":3,"total_tokens":42}}`, false, 42},
		"indented":         {"{\r\n \"usage\" : {\r\n  \"total_tokens\" : 42\r\n }\r\n}", false, 42},
		"after an object":  {`{"usage":{"details":{"total_tokens":9},"total_tokens":2}}`, false, 2},
		"zero":             {`{"usage":{"total_tokens":0}}`, false, 0},
		"fraction":         {`{"usage":{"total_tokens":1.25e1}}`, false, 13},
		"huge":             {`{"usage":{"total_tokens":1e30}}`, false, MaxCost},
		"negative":         {`{"usage":{"total_tokens":-5}}`, false, none},
		"null":             {`{"usage":null,"other":{"total_tokens":5}}`, false, none},
		"too deep":         {`{"choice":{"usage":{"total_tokens":5}}}`, false, none},
		"quoted by a text": {`{"text":"\"},\"usage\":{\"total_tokens\":5}\\"}`, false, none},
		"cut short":        {`{"usage":{"total_tokens":4`, false, none},
		"lines":            {`{"usage":{"total_tokens":4}}` + "\n" + `{"usage":{"total_tokens":9}}`, false, 9},
		"array":            {`[{"usage":{"total_tokens":4}},{"usage":{"total_tokens":9}}]`, false, 9},
		"events":           {"data: {\"usage\":null}\n\ndata: {\"usage\":{\"total_tokens\":7}}\n\ndata: [DONE]\n\n", true, 7},
		"events with CRLF": {"\ufeffdata:{\"usage\":\r\ndata:{\"total_tokens\":7}}\r\n\r\n", true, 7},
		"after junk":       {"data: \"{{\n\n: it's \"\nevent: end\ndata: {\"usage\":{\"total_tokens\":7}}\n\n", true, 7},
		"comment":          {": {\"usage\":{\"total_tokens\":7}}\n\n", true, none},
	} {
		for _, chunk := range []int{1, 7, 1 << 20} {
			if got := measure(tc.body, tc.events, chunk); got != tc.want {
				t.Errorf("%s in chunks of %d: got %d, want %d", name, chunk, got, tc.want)
			}
		}
	}
}

func object(depth int) *rapid.Generator[any] {
	values := []*rapid.Generator[any]{rapid.IntRange(0, 999).AsAny(), rapid.StringOf(rapid.RuneFrom([]rune(`{}":\1`))).AsAny()}
	if depth > 0 {
		values = append(values, object(depth-1), object(depth-1), rapid.SliceOfN(object(depth-1), 0, 2).AsAny())
	}
	names := rapid.SampledFrom([]string{"usage", "total_tokens", "usages", "total"})
	return rapid.MapOfN(names, rapid.OneOf(values...), 0, 4).AsAny()
}

func TestAgreesWithADecoder(t *testing.T) {
	documents := object(3)
	rapid.Check(t, func(t *rapid.T) {
		document := documents.Draw(t, "document")
		usage, _ := document.(map[string]any)["usage"].(map[string]any)
		want, ok := usage["total_tokens"].(int)
		if !ok {
			want = none
		}
		body, err := json.Marshal(document)
		if got := measure(string(body), false, 5); err != nil || got != int64(want) {
			t.Fatalf("%s: got %d, want %d (%v)", body, got, want, err)
		}
	})
}

func TestHoldsNothing(t *testing.T) {
	body := []byte(strings.Repeat(`{"text":"a","usage":{"total_tokens":5}}`, 1000))
	var m Meter
	if allocs := testing.AllocsPerRun(5, func() { m.Reset(totalTokens, false); m.Scan(body) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzMeter(f *testing.F) {
	f.Add("data: {\"usage\":{\"total_tokens\":7}}\n\n", true)
	f.Add(`}{"usage":{"total_tokens":1e9}}`, false)
	f.Fuzz(func(t *testing.T, body string, events bool) {
		whole, bytewise := measure(body, events, len(body)), measure(body, events, 1)
		if whole != bytewise || whole < none || whole > MaxCost {
			t.Fatalf("%d when whole, %d byte by byte", whole, bytewise)
		}
	})
}
