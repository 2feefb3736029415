// Package usage finds a number, such as an LLM's token count, in an answer as it streams past.
//
// A decoder would have to hold each value, and an answer can be of any size. A Meter holds a few
// dozen bytes and does not validate what it reads.
package usage

const dataField = "data:"

// A Meter reads JSON, a sequence or array of JSON values, or an event stream of them. It keeps the
// largest number found at its path, since streams report running totals.
type Meter struct {
	json   scanner
	events bool
	column int  // how much of dataField this line has matched, or -1 in any other line
	lastCR bool // a line feed now belongs to the same line end
}

// Reset starts a new answer. The path names the field, outermost object first.
func (m *Meter) Reset(path []string, eventStream bool) {
	*m = Meter{json: scanner{path: path}, events: eventStream}
}

// Scan reads the next bytes of the answer.
func (m *Meter) Scan(p []byte) {
	for _, c := range p {
		if m.events {
			m.scanEvent(c)
		} else {
			m.json.scan(c)
		}
	}
}

// Value returns the number, rounded up, and whether the answer has held one so far.
func (m *Meter) Value() (int64, bool) { return m.json.largest, m.json.found }

func (m *Meter) scanEvent(c byte) {
	afterCR := m.lastCR
	m.lastCR = c == '\r'
	switch {
	case c == '\n' && afterCR:
	case c == '\n' || c == '\r':
		if m.column == 0 {
			m.json.position = position{} // an empty line ends the event, whatever it held
		}
		m.json.scan('\n')
		m.column = 0
	case m.column == len(dataField):
		m.json.scan(c)
	case m.column >= 0 && c == dataField[m.column]:
		m.column++
	case m.column == 0 && c >= 0x80: // a byte order mark
	default:
		m.column = -1
	}
}
