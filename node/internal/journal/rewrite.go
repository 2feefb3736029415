package journal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// After making a page, a save rests for several times as long as that took. Go's scheduler would let
// it hold a core, and the requests that wait for that core, for 10 ms or more at a time.
const (
	restRatio   = 4
	longestRest = 2 * time.Millisecond
)

var errAbandoned = errors.New("abandoned")

// A draft is a file that is to replace the journal's.
type draft struct {
	file *os.File
	size int64
	err  error
}

func (j *Journal) draft(all Pages) (d draft) {
	if d.file, d.err = os.OpenFile(j.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); d.err == nil {
		d.size, d.err = writeDurably(d.file, fmt.Sprintf(headerFormat, version), all)
	}
	return d
}

func (d draft) discard() error {
	if d.file == nil {
		return nil
	}
	return errors.Join(d.file.Close(), os.Remove(d.file.Name()))
}

func (j *Journal) install(d draft) error {
	if d.err == nil {
		d.err = os.Rename(d.file.Name(), j.path)
	}
	if d.err != nil {
		return errors.Join(d.err, d.discard())
	}
	closeErr := j.Close()
	j.file, j.size, j.rewritten = d.file, d.size, d.size
	dir, err := os.Open(filepath.Dir(j.path))
	if err != nil {
		return err
	}
	return errors.Join(closeErr, dir.Sync(), dir.Close())
}

// A compaction drafts a file in the background.
type compaction struct {
	from      int64 // the journal's size when it began
	done      chan draft
	abandoned atomic.Bool
}

// compact begins a compaction if one is due, or ends one that is ready.
func (j *Journal) compact(all Pages) error {
	c := j.compaction
	switch {
	case c == nil && j.size > 2*j.rewritten+minGrowth:
		c = &compaction{from: j.size, done: make(chan draft, 1)}
		j.compaction = c
		go func() { c.done <- j.draft(paced(all, &c.abandoned)) }()
	case c != nil && len(c.done) > 0:
		d := <-c.done
		if j.compaction = nil; d.err == nil {
			added, err := io.Copy(d.file, io.NewSectionReader(j.file, c.from, j.size-c.from))
			d.size, d.err = d.size+added, errors.Join(err, d.file.Sync())
		}
		return j.install(d)
	}
	return nil
}

// paced pauses after each page, and gives up once abandoned is set.
func paced(pages Pages, abandoned *atomic.Bool) Pages {
	return func(write func([]byte) error) error {
		began := time.Now()
		return pages(func(page []byte) error {
			if time.Sleep(min(restRatio*time.Since(began), longestRest)); abandoned.Load() {
				return errAbandoned
			}
			err := write(page)
			began = time.Now()
			return err
		})
	}
}

func (j *Journal) abandonCompaction() {
	if c := j.compaction; c != nil {
		j.compaction = nil
		c.abandoned.Store(true)
		_ = (<-c.done).discard() // the next draft overwrites it
	}
}
