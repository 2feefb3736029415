package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tidegate/tidegate/crdt"
	"github.com/tidegate/tidegate/node/internal/journal"
)

const (
	countersName = "counters"

	saveEvery      = 500 * time.Millisecond
	saveRetryEvery = 5 * time.Second
)

// A counterFile keeps a node's counts of long windows in its data directory. The nil value keeps nothing.
type counterFile struct {
	node    *Node
	path    string
	journal *journal.Journal
}

func newCounterFile(n *Node) *counterFile {
	if n.cfg.DataDir == "" {
		return nil
	}
	path := filepath.Join(n.cfg.DataDir, countersName)
	return &counterFile{node: n, path: path, journal: journal.New(path)}
}

// load fails only for the file of a newer release, which the next save would destroy.
func (f *counterFile) load() error {
	if f == nil {
		return nil
	}
	switch err := f.read(); {
	case errors.Is(err, journal.ErrNewer), errors.Is(err, crdt.ErrNewer):
		return fmt.Errorf("%s: %w", f.path, err)
	case err == nil, errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, journal.ErrTorn) && !errors.Is(err, journal.ErrDamaged):
		f.node.log().Info("the last counts before a crash were not saved", "file", f.path)
	default:
		text := fmt.Sprintf("some saved counts are lost, unless peers have them: %s: %v", f.path, err)
		if os.Rename(f.path, f.path+".damaged") == nil {
			text += "; it is kept as " + countersName + ".damaged"
		}
		f.node.warnings.set(countersLost, text)
		f.node.limiter.CountsLost(f.node.now())
	}
	return nil
}

func (f *counterFile) read() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	now := f.node.now()
	return journal.Read(file, func(page []byte) error { return f.node.limiter.Import(now, page) })
}

func (f *counterFile) save() error {
	pages := func(onlyChanged bool) journal.Pages {
		return func(page func([]byte) error) error { return f.node.limiter.Export(f.node.now(), onlyChanged, page) }
	}
	if err := f.journal.Save(pages(true), pages(false)); err != nil {
		return fmt.Errorf("cannot save the counts: %w", err)
	}
	return nil
}

func (f *counterFile) close() error {
	if f == nil {
		return nil
	}
	return errors.Join(f.save(), f.journal.Close())
}

func (n *Node) saveCounters() {
	for pause := time.Duration(0); n.counters != nil && sleep(n.life, pause) == nil; {
		if err := n.counters.save(); err != nil {
			n.warnings.set(countersUnsaved, err.Error()+"; decisions go on, but a crash would lose the latest")
			pause = saveRetryEvery
		} else {
			n.warnings.clear(countersUnsaved)
			pause = saveEvery
		}
	}
}
