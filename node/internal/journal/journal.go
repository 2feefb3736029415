// Package journal keeps pages of counters in a file that survives crashes.
//
// The file is a header line that names the format's version, and then records: the page's length
// and its CRC-32C, both 32 bits and big-endian, and the page. Later pages supersede earlier ones,
// so a damaged record costs only what no later page repeats.
package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync/atomic"
)

const (
	version      = 1
	headerFormat = "tidegate counters %d\n"
	recordHead   = 8
	maxPage      = 64 << 20

	// minGrowth keeps a small journal from being rewritten all the time.
	minGrowth = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Pages produces pages by calling its argument with each.
type Pages func(page func([]byte) error) error

// A Journal is the writing end of the file. It is not safe for concurrent use.
type Journal struct {
	path      string
	file      *os.File // nil until the first rewrite, and after a failed append
	size      int64
	rewritten int64 // the size after the last rewrite

	compaction *compaction // nil unless one is under way
}

// New returns a journal that will write to path. It touches nothing before the first Save.
func New(path string) *Journal { return &Journal{path: path} }

// Save makes the changed pages durable. It writes all pages to a new file instead on first use and
// after a failure. When the file has doubled it calls all from another goroutine, to compact it while
// saving goes on. Whatever fails, what was saved before remains.
func (j *Journal) Save(changed, all Pages) error {
	if j.file == nil {
		return j.install(j.draft(all))
	}
	written, err := writeDurably(j.file, "", paced(changed, new(atomic.Bool)))
	if err != nil {
		// The file may end in half a record, and nothing after that could be read.
		return errors.Join(err, j.Close())
	}
	j.size += written
	return j.compact(all)
}

// Close closes the file. A later Save starts a new one.
func (j *Journal) Close() error {
	j.abandonCompaction()
	file := j.file
	if file == nil {
		return nil
	}
	j.file = nil
	return file.Close()
}

func writeDurably(file *os.File, header string, pages Pages) (size int64, err error) {
	w := bufio.NewWriter(file)
	if _, err := io.WriteString(w, header); err != nil {
		return 0, err
	}
	size = int64(len(header))
	err = pages(func(page []byte) error {
		size += recordHead + int64(len(page))
		return writeRecord(w, page)
	})
	if err != nil || size == 0 {
		return 0, err
	}
	if err := w.Flush(); err != nil {
		return 0, err
	}
	return size, file.Sync()
}

func writeRecord(w io.Writer, page []byte) error {
	if len(page) == 0 || len(page) > maxPage {
		return fmt.Errorf("a page of %d bytes does not fit a record", len(page))
	}
	var head [recordHead]byte
	binary.BigEndian.PutUint32(head[:], uint32(len(page)))
	binary.BigEndian.PutUint32(head[4:], crc32.Checksum(page, castagnoli))
	if _, err := w.Write(head[:]); err != nil {
		return err
	}
	_, err := w.Write(page)
	return err
}
