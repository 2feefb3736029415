package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name string, current []byte) []byte {
	t.Helper()
	if *update {
		if err := os.WriteFile("testdata/"+name, current, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestCommandFormat(t *testing.T) {
	l, want := newLog(t), everyOp()
	var written []byte
	for _, op := range want {
		entry := l.encode(op)
		l.append(entry)
		written = append(append(written, entry...), '\n')
	}
	saved := golden(t, "commands-v1.jsonl", written)
	if !bytes.Equal(written, saved) {
		t.Fatalf("the command format has changed:\n%s", written)
	}
	for i, entry := range bytes.Split(bytes.TrimSpace(saved), []byte("\n")) {
		if c, err := DecodeCommand(entry); err != nil || !reflect.DeepEqual(c.Op, want[i]) {
			t.Errorf("%s\nreads as %+v, %v", entry, c.Op, err)
		}
	}
}

// frames unwraps a snapshot: how gzip lays out its blocks is no part of the format.
func frames(t fataler, snapshot []byte) []byte {
	_, zipped, _ := bytes.Cut(snapshot, []byte("\n"))
	zip, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		t.Fatalf("%v", err)
	}
	plain, err := io.ReadAll(zip)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return plain
}

func TestSnapshotFormat(t *testing.T) {
	written := snapshot(t, newLog(t, everyOp()...).State())
	saved := golden(t, "state-v1.snapshot", written)
	if !bytes.Equal(frames(t, written), frames(t, saved)) {
		t.Errorf("the snapshot format has changed:\n%q", frames(t, written))
	}
	l := newLog(t)
	if err := l.Restore(bytes.NewReader(saved)); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(snapshot(t, l.State()), written) || l.holder("k4") != "acme" || l.State().Rules.Note != "first rule" {
		t.Errorf("the saved snapshot reads as another state: %+v", l.State())
	}
}

func TestDamagedSnapshotIsRefusedOrReadRight(t *testing.T) {
	whole := snapshot(t, newLog(t, everyOp()[:7]...).State())
	for i := range whole {
		if _, err := ReadSnapshot(bytes.NewReader(whole[:i])); err == nil {
			t.Fatalf("a snapshot cut to %d of %d bytes was read", i, len(whole))
		}
		flipped := bytes.Clone(whole)
		flipped[i] ^= 0x04
		if s, err := ReadSnapshot(bytes.NewReader(flipped)); err == nil && !bytes.Equal(snapshot(t, s), whole) {
			t.Fatalf("a flipped bit in byte %d gave another state", i)
		}
	}
}

func TestNewerSnapshotIsRefusedByName(t *testing.T) {
	l := newLog(t, everyOp()...)
	before := l.State()
	err := l.Restore(strings.NewReader("tidegate state 2\nanything"))
	if !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), "format 2") || l.State() != before {
		t.Errorf("Restore = %v", err)
	}
}

func TestBackupHoldsNoSecretOfTheFleet(t *testing.T) {
	s, err := ReadSnapshot(bytes.NewReader(snapshot(t, newLog(t, everyOp()...).State().Backup())))
	if err != nil || s.HashKey != (HashKey{}) || s.Rules.Version != 2 || s.Consumers.Len() != 2 || s.Blocks.Len() != 1 {
		t.Errorf("backup = %+v, %v", s, err)
	}
}

func FuzzCommand(f *testing.F) {
	base := newLog(f, everyOp()...)
	for _, op := range everyOp() {
		f.Add(base.encode(op))
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		m := NewMachine()
		m.Install(base.State())
		result, err := m.Apply(base.State().Index+1, entry)
		if err != nil && !errors.Is(err, ErrNewer) {
			t.Fatal(err)
		}
		if result.Refusal == nil {
			survivesSnapshot(t, m.State())
		} else if m.State().Consumers != base.State().Consumers || m.State().Blocks != base.State().Blocks {
			t.Fatalf("refused with %q, yet the state changed", result.Refusal)
		}
	})
}

// FuzzSnapshot mutates what is inside the gzip stream, where the checksum would not let it reach.
func FuzzSnapshot(f *testing.F) {
	f.Add(frames(f, snapshot(f, Empty())))
	f.Add(frames(f, snapshot(f, newLog(f, everyOp()...).State())))
	f.Fuzz(func(t *testing.T, plain []byte) {
		file := bytes.NewBufferString("tidegate state 1\n")
		zip, _ := gzip.NewWriterLevel(file, gzip.NoCompression)
		_, _ = zip.Write(plain)
		_ = zip.Close()
		if s, err := ReadSnapshot(file); err == nil {
			survivesSnapshot(t, s)
		}
	})
}

func FuzzRecord(f *testing.F) {
	for c := range newLog(f, everyOp()...).State().Consumers.All() {
		f.Add(string(c.appendRecord(nil)))
	}
	f.Fuzz(func(t *testing.T, record string) {
		if c, err := parseRecord(record); err == nil {
			if again, err := parseRecord(string(c.appendRecord(nil))); err != nil || again != c {
				t.Fatalf("%+v came back as %+v, %v", c, again, err)
			}
		}
	})
}

func survivesSnapshot(t fataler, s *State) *State {
	t.Helper()
	written := snapshot(t, s)
	read, err := ReadSnapshot(bytes.NewReader(written))
	if err != nil {
		t.Fatalf("reading a snapshot back: %v", err)
	}
	if again := snapshot(t, read); !bytes.Equal(again, written) {
		t.Fatalf("a snapshot changed on its way:\n%q\n%q", written, again)
	}
	return read
}
