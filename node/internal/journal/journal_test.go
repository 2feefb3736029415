package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func pages(texts ...string) Pages {
	return func(page func([]byte) error) error {
		for _, text := range texts {
			if err := page([]byte(text)); err != nil {
				return err
			}
		}
		return nil
	}
}

// fullDisk gets part of a page into the file before it fails.
func fullDisk(page func([]byte) error) error {
	return errors.Join(page(make([]byte, 4090)), syscall.ENOSPC)
}

func read(content []byte) (texts []string, err error) {
	err = Read(bytes.NewReader(content), func(page []byte) error {
		texts = append(texts, string(page))
		return nil
	})
	return texts, err
}

func contentOf(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func newJournal(t *testing.T) *Journal {
	j := New(filepath.Join(t.TempDir(), "counters"))
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func save(t *testing.T, j *Journal, changed, all Pages) {
	t.Helper()
	if err := j.Save(changed, all); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, j *Journal, wantErr error, want ...string) {
	t.Helper()
	got, err := read(contentOf(t, j.path))
	if !errors.Is(err, wantErr) || !slices.Equal(got, want) {
		t.Fatalf("read %.20q, %v; want %q, %v", got, err, want, wantErr)
	}
}

func TestWritesTheGoldenFile(t *testing.T) {
	j := newJournal(t)
	save(t, j, nil, pages("one", "two"))
	save(t, j, pages(), nil)
	save(t, j, pages("three"), nil)
	if got, want := contentOf(t, j.path), contentOf(t, "testdata/v1.golden"); !bytes.Equal(got, want) {
		t.Errorf("wrote %q, want %q", got, want)
	}
}

func TestRead(t *testing.T) {
	golden := string(contentOf(t, "testdata/v1.golden"))
	for name, tc := range map[string]struct {
		content string
		want    []string
		err     error
	}{
		"sound":          {golden, []string{"one", "two", "three"}, nil},
		"torn page":      {golden[:len(golden)-2], []string{"one", "two"}, ErrTorn},
		"torn head":      {golden[:len(golden)-9], []string{"one", "two"}, ErrTorn},
		"flipped bit":    {strings.Replace(golden, "two", "twn", 1), []string{"one", "three"}, ErrDamaged},
		"zeros after it": {golden + strings.Repeat("\x00", 64), []string{"one", "two", "three"}, ErrDamaged},
		"empty":          {"", nil, ErrDamaged},
		"another file":   {"rules:\n", nil, ErrDamaged},
		"newer":          {strings.Replace(golden, "counters 1", "counters 2", 1), nil, ErrNewer},
	} {
		if got, err := read([]byte(tc.content)); !errors.Is(err, tc.err) || !slices.Equal(got, tc.want) {
			t.Errorf("%s: read %q, %v; want %q, %v", name, got, err, tc.want, tc.err)
		}
	}
}

// endCompaction saves until the compaction that is under way has ended, and returns how.
func endCompaction(j *Journal) (err error) {
	for j.compaction != nil {
		runtime.Gosched()
		err = j.Save(pages(), nil)
	}
	return err
}

func TestSavingGoesOnDuringACompaction(t *testing.T) {
	j, big, resume := newJournal(t), strings.Repeat("x", minGrowth+100), make(chan struct{})
	save(t, j, nil, pages("old"))
	save(t, j, pages(big), func(page func([]byte) error) error {
		<-resume
		return page([]byte("compact"))
	})
	save(t, j, pages("meanwhile"), nil)
	expect(t, j, nil, "old", big, "meanwhile")
	close(resume)
	if err := endCompaction(j); err != nil {
		t.Fatal(err)
	}
	save(t, j, pages("after"), nil)
	expect(t, j, nil, "compact", "meanwhile", "after")
}

func TestFailedCompactionIsRepeated(t *testing.T) {
	j, big := newJournal(t), strings.Repeat("x", minGrowth+100)
	save(t, j, nil, pages("old"))
	save(t, j, pages(big), fullDisk)
	if err := endCompaction(j); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("Save = %v, want the disk's error", err)
	}
	expect(t, j, nil, "old", big)
	save(t, j, pages(), pages("compact"))
	if err := endCompaction(j); err != nil {
		t.Fatal(err)
	}
	expect(t, j, nil, "compact")
}

func TestFullDiskKeepsWhatWasSaved(t *testing.T) {
	j := newJournal(t)
	save(t, j, nil, pages("saved"))
	for range 2 {
		if err := j.Save(fullDisk, fullDisk); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("Save = %v, want the disk's error", err)
		}
		expect(t, j, ErrTorn, "saved")
	}
	save(t, j, nil, pages("saved", "missed"))
	expect(t, j, nil, "saved", "missed")
}

func FuzzRead(f *testing.F) {
	f.Add(contentOf(f, "testdata/v1.golden"))
	f.Fuzz(func(t *testing.T, content []byte) {
		texts, _ := read(content)
		for _, text := range texts {
			var record bytes.Buffer
			if err := writeRecord(&record, []byte(text)); err != nil || !bytes.Contains(content, record.Bytes()) {
				t.Fatalf("page %q has no sound record in the file (%v)", text, err)
			}
		}
	})
}
