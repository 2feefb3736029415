package crdt

import "errors"

// Version is the format that this release writes, on the wire and on disk.
const Version = 1

// MaxMessageSize bounds an encoded message.
const MaxMessageSize = 256 << 10

// Times end in the 2110s and spans at 36 years, so that no sum of a few of them overflows.
const (
	maxTime = 1 << 62
	maxSpan = 1 << 60
)

// ErrNewer marks a message in a format that only a later release reads.
var ErrNewer = errors.New("written by a newer release of tidegate")

// Kind is what a message is for.
type Kind uint8

// The kinds of message, each with the fields of [Header] that it uses.
const (
	Delta   Kind = iota // packet Seq of Stream; with no records, word that Seq is the latest
	Relay               // a Delta for the receiver to pass on within its region
	Resend              // asks for the packets Seqs of Stream again
	Ping                // asks for a Pong about Stream
	Pong                // Echo is the Ping's time; Stream has arrived whole up to Seq
	Pull                // asks for a Page from Cursor on, of the counters that changed after Since
	Page                // Echo is the Pull's time; Cursor is where to go on, or 0 at the end
	Muster              // the sender's stand on Round; see [Escrow]
	Ask                 // asks for units of the one record's counter; Echo names the request
	Grant               // transfer Seq of units, in answer to Echo; with Seq 0, a refusal
	Receipt             // transfer Seq has arrived
	kinds
)

// A Header opens every message.
type Header struct {
	Kind   Kind
	From   string // the sender's name
	Origin Origin
	Sent   int64 // by the sender's clock, as all times in the message are
	Stream uint8
	Seq    uint64
	Seqs   []uint64
	Echo   int64
	Since  int64
	Cursor uint64
	Own    bool   // in a Pull: only the counters on which the receiver itself spent
	Synced bool   // the sender has the fleet's state
	Round  uint64 // of the division of strict rights that the sender takes part in
	Escrow Escrow // from Muster on
}

// A Message is a header and any number of records.
type Message struct {
	Header
	Records []Record
}

// A Record is some or all of the cells of one counter.
type Record struct {
	ID     uint64
	Terms  string // from [Terms.Encode]
	Forced bool   // some of this spend was made knowingly past the limit, and not in a race
	Used   Amount // how much of the limit is in use as the sender sees it, in its own requests
	Demand Amount // what the sender is offered per second; 0 unless several nodes contend for the key
	Cells  Cells
}

// An Amount is a number of requests, which may have a fraction. It travels in 1/1024ths.
type Amount float64

const amountScale = 1024

// kindOffset is where the kind stands in a message: after the version, which takes one byte.
const kindOffset = 1

// SetKind changes the kind of an encoded message in place, so that a relay need not encode it again.
func SetKind(msg []byte, kind Kind) { msg[kindOffset] = byte(kind) }
