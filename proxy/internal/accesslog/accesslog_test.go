package accesslog

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"testing"
)

func FuzzALineIsJSONWhateverTheClientSends(f *testing.F) {
	for _, seed := range []string{"/a", `"},{"a":"\`, "a\r\nb\x1b[0m\u009b", "\xff\xc3"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, path []byte) {
		line := (&Entry{Path: path, Status: 200}).append(nil)
		var got struct{ Path string }
		want := string([]rune(string(path[:min(len(path), maxText)])))
		if err := json.Unmarshal(line, &got); err != nil || got.Path != want || bytes.IndexByte(line, '\n') != len(line)-1 {
			t.Fatalf("%q: %v", line, err)
		}
	})
}

func TestAStuckDiskCostsLinesAndEachIsCounted(t *testing.T) {
	disk, out := io.Pipe()
	l := New(out, slog.New(slog.DiscardHandler))
	const added = 3 * maxBacklog / maxText
	for entry := range added {
		l.Add(&Entry{Path: bytes.Repeat([]byte("a"), maxText), Status: entry})
	}
	go func() {
		l.Close()
		<-l.done
		out.Close()
	}()
	text, _ := io.ReadAll(disk)
	if written := uint64(bytes.Count(text, []byte("\n"))); l.Dropped() == 0 || written+l.Dropped() != added {
		t.Errorf("of %d lines, %d were written and %d dropped", added, written, l.Dropped())
	}
}
