package store

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/tidegate/tidegate/rules"
)

// A consumer has one packed form, in memory, in commands and in snapshots. Numbers are big-endian,
// a text is a length byte and its bytes, and a time is Unix seconds, with 0 for none.
//
//	record  name:text body
//	body    revoked:1 anchor:8 plan:text count:1 key... limit...
//	key     hash:32 expires:8
//	limit   rule:text count:8 period:8 calendar:1 unlimited:1
const keySize = len(KeyHash{}) + 8

var errBadRecord = errors.New("a consumer's record is damaged")

// MarshalText gives the consumer's record in base64, for a command.
func (c Consumer) MarshalText() ([]byte, error) {
	if err := c.Check(); err != nil {
		return nil, refuse(Invalid, "%v", err)
	}
	return base64.StdEncoding.AppendEncode(nil, c.appendRecord(nil)), nil
}

// UnmarshalText reads what MarshalText wrote.
func (c *Consumer) UnmarshalText(text []byte) error {
	record, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		*c, err = parseRecord(string(record))
	}
	return err
}

func (c Consumer) appendRecord(b []byte) []byte { return c.appendBody(appendText(b, c.Name)) }

func (c Consumer) appendBody(b []byte) []byte {
	b = appendText(appendTime(appendBool(b, c.Revoked), c.Anchor), c.Plan)
	b = append(b, byte(len(c.keys)/keySize))
	return append(append(b, c.keys...), c.limits...)
}

func appendKey(b []byte, k Key) []byte { return appendTime(append(b, k.Hash[:]...), k.Expires) }

func appendLimit(b []byte, rule string, l rules.Limit) []byte {
	b = binary.BigEndian.AppendUint64(appendText(b, rule), uint64(l.Count))
	b = binary.BigEndian.AppendUint64(b, uint64(l.Period))
	return appendBool(append(b, byte(l.Calendar)), l.Unlimited)
}

// appendText cuts a text that its length byte cannot describe. What is left is still over
// MaxNameSize, so Check refuses it.
func appendText(b []byte, s string) []byte {
	s = s[:min(len(s), math.MaxUint8)]
	return append(append(b, byte(len(s))), s...)
}

func appendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return binary.BigEndian.AppendUint64(b, 0)
	}
	return binary.BigEndian.AppendUint64(b, uint64(t.Unix()))
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// parseRecord reads and checks a record that came from outside.
func parseRecord(record string) (Consumer, error) {
	r := reader{rest: record}
	c := r.body(r.text())
	for r.rest != "" {
		r.limit()
	}
	if r.short {
		return Consumer{}, errBadRecord
	}
	return c, c.Check()
}

// A reader takes fields off the front of a record without allocating. Past the end it gives zeros.
type reader struct {
	rest  string
	short bool
}

func (r *reader) take(n int) string {
	if n > len(r.rest) {
		r.rest, r.short = "", true
		return ""
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) number(size int) (n int64) {
	for _, b := range []byte(r.take(size)) {
		n = n<<8 | int64(b)
	}
	return n
}

func (r *reader) text() string { return r.take(int(r.number(1))) }

func (r *reader) time() time.Time {
	if seconds := r.number(8); seconds != 0 {
		return time.Unix(seconds, 0).UTC()
	}
	return time.Time{}
}

// body leaves the limits unread, as they run to the end of the record.
func (r *reader) body(name string) Consumer {
	c := Consumer{Name: name, Revoked: r.number(1) != 0, Anchor: r.time(), Plan: r.text()}
	c.keys = r.take(int(r.number(1)) * keySize)
	c.limits = r.rest
	return c
}

func (r *reader) key() (k Key) {
	copy(k.Hash[:], r.take(len(k.Hash)))
	k.Expires = r.time()
	return k
}

func (r *reader) limit() (rule string, l rules.Limit) {
	return r.text(), rules.Limit{
		Count:     r.number(8),
		Period:    time.Duration(r.number(8)),
		Calendar:  rules.Calendar(r.number(1)),
		Unlimited: r.number(1) != 0,
	}
}
