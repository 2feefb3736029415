package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// What Read may find wrong with a journal.
var (
	// ErrNewer means that a later release wrote the journal. Nothing was read.
	ErrNewer = errors.New("written by a newer tidegate")
	// ErrTorn means that the last record is incomplete, as after a crash. All others were read.
	ErrTorn = errors.New("the last write was cut short")
	// ErrDamaged means that some records are lost. Those that could be verified were read.
	ErrDamaged = errors.New("damaged")
)

// Read calls page with each sound page of a journal, in order, and stops if that fails. The slice
// is valid only during the call.
func Read(from io.Reader, page func([]byte) error) error {
	r := bufio.NewReader(from)
	if err := readHeader(r); err != nil {
		return err
	}
	var buf bytes.Buffer
	var damage error
	for record := 1; ; record++ {
		sum, err := readRecord(r, &buf)
		switch {
		case errors.Is(err, io.EOF):
			return damage
		case err != nil:
			return errors.Join(damage, fmt.Errorf("record %d: %w", record, err))
		case crc32.Checksum(buf.Bytes(), castagnoli) == sum:
			if err := page(buf.Bytes()); err != nil {
				return fmt.Errorf("record %d: %w", record, err)
			}
		case damage == nil:
			damage = fmt.Errorf("record %d: %w: its checksum is wrong", record, ErrDamaged)
		}
	}
}

func readHeader(r *bufio.Reader) error {
	line, _ := r.ReadSlice('\n') // a short line fails below
	var found int
	if _, err := fmt.Sscanf(string(line), headerFormat, &found); err != nil || found < 1 {
		return fmt.Errorf("%w: it does not begin like a counters file", ErrDamaged)
	}
	if found > version {
		return fmt.Errorf("%w: counters format %d, and this one reads format %d", ErrNewer, found, version)
	}
	return nil
}

// readRecord returns io.EOF only between records.
func readRecord(r io.Reader, page *bytes.Buffer) (sum uint32, err error) {
	var head [recordHead]byte
	if _, err := io.ReadFull(r, head[:]); errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, ErrTorn
	} else if err != nil {
		return 0, err
	}
	length := binary.BigEndian.Uint32(head[:])
	if length == 0 || length > maxPage {
		return 0, fmt.Errorf("%w: it claims a length of %d bytes", ErrDamaged, length)
	}
	page.Reset()
	if _, err := io.CopyN(page, r, int64(length)); errors.Is(err, io.EOF) {
		return 0, ErrTorn
	} else if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint32(head[4:]), nil
}
