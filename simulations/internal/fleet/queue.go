package fleet

// An event is a function to call, or else a node's turn: to receive packet, or without one to tick.
type event struct {
	at     int64
	order  uint64 // breaks ties, so that simultaneous events keep the order in which they were made
	call   func()
	node   *Node
	packet *Packet
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// A queue is a binary heap of events. container/heap would allocate for each one.
type queue struct {
	events []event
	pushed uint64
}

func (q *queue) push(e event) {
	q.pushed++
	e.order = q.pushed
	q.events = append(q.events, e)
	hole := len(q.events) - 1
	for hole > 0 {
		parent := (hole - 1) / 2
		if !e.before(&q.events[parent]) {
			break
		}
		q.events[hole] = q.events[parent]
		hole = parent
	}
	q.events[hole] = e
}

func (q *queue) due(now int64) bool {
	return len(q.events) > 0 && q.events[0].at <= now
}

func (q *queue) pop() event {
	size := len(q.events) - 1
	first, last := q.events[0], q.events[size]
	hole := 0
	for child := 1; child < size; child = 2*hole + 1 {
		if child+1 < size && q.events[child+1].before(&q.events[child]) {
			child++
		}
		if !q.events[child].before(&last) {
			break
		}
		q.events[hole] = q.events[child]
		hole = child
	}
	q.events[hole] = last
	q.events[size] = event{}
	q.events = q.events[:size]
	return first
}
