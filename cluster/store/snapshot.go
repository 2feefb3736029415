package store

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A snapshot is a line that names the format, then a gzip stream, which brings a checksum. In the
// stream are frames, each a varint length and its bytes: the manifest in JSON, a record for each
// consumer, and one for each consumer in the stage.
const (
	snapshotMagic   = "tidegate state "
	snapshotVersion = 1

	maxManifestSize = 80 << 20 // the longest history, blocks and receipts, at their worst in JSON
	maxRecordSize   = 1 << 16
)

type manifest struct {
	Index     uint64     `json:"index"`
	History   []Revision `json:"history"`
	Blocks    []Block    `json:"blocks"`
	Fleet     uint64     `json:"fleet,string"`
	HashKey   HashKey    `json:"hash_key"`
	Roster    Roster     `json:"roster"`
	Receipts  []receipt  `json:"receipts"`
	Stage     *stage     `json:"stage"`
	Consumers int        `json:"consumers"`
	Staged    int        `json:"staged"`
}

// Backup is the part of s that [Restore] brings back. It holds no secret of the fleet's.
func (s *State) Backup() *State {
	latest := s.History[max(0, len(s.History)-1):]
	return &State{Index: s.Index, Rules: s.Rules, History: latest, Consumers: s.Consumers, Blocks: s.Blocks}
}

// WriteSnapshot writes the whole state. The machine may move on meanwhile.
func (s *State) WriteSnapshot(w io.Writer) error {
	staged := new(Consumers)
	if s.stage != nil {
		staged = s.stage.consumers
	}
	frame, err := json.Marshal(manifest{
		Index: s.Index, History: s.History, Blocks: s.Blocks.list, Fleet: s.Fleet, HashKey: s.HashKey, Roster: s.Roster,
		Receipts: s.receipts, Stage: s.stage, Consumers: s.Consumers.Len(), Staged: staged.Len(),
	})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "%s%d\n", snapshotMagic, snapshotVersion); err != nil {
		return err
	}
	zip, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // most bytes are hashes; the level is valid
	out := bufio.NewWriterSize(zip, 64<<10)
	writeFrame(out, frame)
	for _, cs := range []*Consumers{s.Consumers, staged} {
		for c := range cs.All() {
			frame = c.appendRecord(frame[:0])
			writeFrame(out, frame)
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return zip.Close()
}

// writeFrame leaves any error for Flush to report.
func writeFrame(w *bufio.Writer, frame []byte) {
	_, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(frame))))
	_, _ = w.Write(frame)
}

// ReadSnapshot reads what WriteSnapshot wrote, and may read past its end. The error is [ErrNewer]
// for a later format.
func ReadSnapshot(r io.Reader) (*State, error) {
	in := bufio.NewReader(r)
	line, err := in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	number, ours := strings.CutPrefix(string(line), snapshotMagic)
	version, _ := strconv.Atoi(strings.TrimSpace(number))
	switch {
	case ours && version > snapshotVersion:
		return nil, fmt.Errorf("state format %d: %w", version, ErrNewer)
	case !ours || version != snapshotVersion:
		return nil, errors.New("not a tidegate backup or snapshot")
	}
	s, err := readState(in)
	if err != nil {
		return nil, fmt.Errorf("the saved state is damaged or cut short: %w", err)
	}
	return s, nil
}

func readState(r io.Reader) (*State, error) {
	zip, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	zip.Multistream(false)
	in := bufio.NewReaderSize(zip, 64<<10)
	frame, err := readFrame(in, nil, maxManifestSize)
	if err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(frame, &m); err != nil {
		return nil, err
	}
	s := &State{
		Index: m.Index, History: m.History, Blocks: newBlocks(m.Blocks), Fleet: m.Fleet, HashKey: m.HashKey, Roster: m.Roster,
		receipts: m.Receipts, stage: m.Stage,
	}
	if len(m.History) > 0 {
		s.Rules = m.History[len(m.History)-1]
	}
	if s.Consumers, err = readConsumers(in, m.Consumers); err != nil {
		return nil, err
	}
	if s.stage != nil {
		if s.stage.consumers, err = readConsumers(in, m.Staged); err != nil {
			return nil, err
		}
	}
	// Reading to the end is what verifies the checksum.
	if _, err := in.ReadByte(); err == nil {
		return nil, errors.New("there are bytes after the last consumer")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s, nil
}

func readConsumers(in *bufio.Reader, count int) (*Consumers, error) {
	if count > MaxConsumers {
		return nil, fmt.Errorf("it claims %d consumers", count)
	}
	d := new(Consumers).edit()
	var frame []byte
	for range count {
		var err error
		if frame, err = readFrame(in, frame, maxRecordSize); err != nil {
			return nil, err
		}
		c, err := parseRecord(string(frame))
		if err != nil {
			return nil, err
		}
		if err := d.put(c); err != nil {
			return nil, err
		}
	}
	return d.done(), nil
}

func readFrame(in *bufio.Reader, buf []byte, limit uint64) ([]byte, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("it claims a part of %d bytes", size)
	}
	buf = append(buf[:0], make([]byte, size)...)
	_, err = io.ReadFull(in, buf)
	return buf, err
}
