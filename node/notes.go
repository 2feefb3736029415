package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	notesQueued = 128
	sampleBurst = 10
	refusalGap  = 100 * time.Millisecond // between logged refusals of all rules together
)

// notes is the log of code that must not wait for it, as it would for a full pipe. When the log falls
// behind, notes are lost.
type notes struct {
	log   *slog.Logger
	queue chan slog.Record

	refusals, unreadable sampler
}

func newNotes(log *slog.Logger) *notes {
	return &notes{log: log, queue: make(chan slog.Record, notesQueued)}
}

func (ns *notes) add(level slog.Level, message string, attrs ...slog.Attr) {
	if !ns.log.Enabled(context.Background(), level) {
		return
	}
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.AddAttrs(attrs...)
	select {
	case ns.queue <- record:
	default:
	}
}

func (n *Node) writeNotes() {
	for n.life.Err() == nil || len(n.notes.queue) > 0 {
		select {
		case record := <-n.notes.queue:
			_ = n.log().Handler().Handle(context.Background(), record) // there is nowhere to report to
		case <-n.life.Done():
		}
	}
}

// A sampler lets a few events through at once, and then one now and then. Saying no writes nothing.
type sampler struct{ next atomic.Int64 }

func (s *sampler) allows(now int64) bool { return s.allowsEvery(now, time.Second) }

func (s *sampler) allowsEvery(now int64, gap time.Duration) bool {
	next := s.next.Load()
	return now >= next && s.next.CompareAndSwap(next, max(next, now-(sampleBurst-1)*int64(gap))+int64(gap))
}

// A topic is something that can be wrong with a node.
type topic uint8

const (
	rulesUnreadable topic = iota
	rulesUnstored
	rulesDiffer
	countersLost
	countersUnsaved
	usageUnsaved
	usageMerged
	clockStepped
)

// warnings holds what an operator should look at, and logs each when it arises.
type warnings struct {
	log *slog.Logger

	mu      sync.Mutex
	current map[topic]string
}

func (w *warnings) set(t topic, text string) {
	w.mu.Lock()
	_, known := w.current[t]
	w.current[t] = text
	w.mu.Unlock()
	if !known {
		w.log.Warn(text)
	}
}

func (w *warnings) clear(t topic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.current, t)
}

func (w *warnings) list() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	list := []string{}
	for _, t := range slices.Sorted(maps.Keys(w.current)) {
		list = append(list, w.current[t])
	}
	return list
}
