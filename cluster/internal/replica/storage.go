package replica

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/tidegate/tidegate/cluster/internal/health"
)

// LogTopic is the health topic under which faults of Raft's files are reported.
const LogTopic = "the Raft log"

const (
	raftDir       = "raft"
	retryInterval = time.Second
)

var diskKey = []byte("Disk")

type database interface {
	raft.LogStore
	raft.StableStore
}

// storage is what Raft keeps. It adds a checksum to each entry, which bbolt lacks, and it waits out a
// full disk where Raft would panic.
type storage struct {
	database
	snapshots raft.SnapshotStore
	disk      string // random, and lost together with the log and the votes
	health    *health.Board
	stopped   <-chan struct{}
	close     func() error
}

func (r *Replica) openStorage(ctx context.Context) (*storage, error) {
	s := &storage{health: r.health, stopped: ctx.Done(), close: func() error { return nil }}
	if r.dir == nil {
		s.database, s.snapshots, s.disk = raft.NewInmemStore(), raft.NewInmemSnapshotStore(), newDisk()
		return s, nil
	}
	path := r.dir.Path(raftDir)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	err := survive(func() error {
		db, err := raftboltdb.New(raftboltdb.Options{
			Path: filepath.Join(path, "log.db"), BoltOptions: &bbolt.Options{Timeout: time.Second},
		})
		if err != nil {
			return err
		}
		s.database, s.close = db, db.Close
		if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(path, 1, raftLogger(r.log)); err != nil {
			return err
		}
		return errors.Join(s.verify(), s.identify())
	})
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func newDisk() string { return rand.Text()[:12] }

func (s *storage) identify() error {
	disk, err := s.Get(diskKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		disk = []byte(newDisk())
		err = s.database.Set(diskKey, disk)
	}
	s.disk = string(disk)
	return err
}

// verify reads the whole log, so that damage shows now rather than as a panic inside Raft.
func (s *storage) verify() error {
	first, err := s.FirstIndex()
	if err != nil || first == 0 {
		return err
	}
	last, err := s.LastIndex()
	for i := first; i <= last && err == nil; i++ {
		err = s.GetLog(i, new(raft.Log))
	}
	return err
}

// survive turns the panics and memory faults with which bbolt and Raft meet a damaged file into an error.
func survive(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("unreadable: %v", p)
		}
	}()
	return f()
}

// damaged tells bad contents from a refusal by the system, which a new file would meet as well.
func damaged(err error) bool {
	_, path := errors.AsType[*fs.PathError](err)
	_, system := errors.AsType[syscall.Errno](err)
	return err != nil && !path && !system
}

// IsMonotonic has Raft clear the log when it installs a snapshot, so the log never has a gap.
func (*storage) IsMonotonic() bool { return true }

func checksum(l *raft.Log) []byte {
	head := fmt.Appendf(nil, "%d %d %d ", l.Index, l.Term, l.Type)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, l.Data))
}

func (s *storage) StoreLog(l *raft.Log) error { return s.StoreLogs([]*raft.Log{l}) }

func (s *storage) StoreLogs(logs []*raft.Log) error {
	summed := make([]*raft.Log, len(logs))
	for i, l := range logs {
		summed[i] = new(*l)
		summed[i].Extensions = checksum(l)
	}
	return s.health.Report(LogTopic, s.database.StoreLogs(summed))
}

func (s *storage) GetLog(index uint64, l *raft.Log) error {
	if err := s.database.GetLog(index, l); err != nil {
		return err
	}
	if !bytes.Equal(l.Extensions, checksum(l)) {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	return nil
}

func (s *storage) Set(key, value []byte) error {
	return s.insist(func() error { return s.database.Set(key, value) })
}

// SetUint64 skips a write that changes nothing, such as the one that Raft starts with.
func (s *storage) SetUint64(key []byte, value uint64) error {
	if old, _ := s.GetUint64(key); old == value {
		return nil
	}
	return s.insist(func() error { return s.database.SetUint64(key, value) })
}

// insist repeats a write until it succeeds. Once the server is stopped it may pretend, since nobody
// will hear of the term or vote.
func (s *storage) insist(write func() error) error {
	for s.health.Report(LogTopic, write()) != nil {
		select {
		case <-time.After(retryInterval):
		case <-s.stopped:
			return nil
		}
	}
	return nil
}
