package crdt_test

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/crdt"
)

var (
	sampleTerms = crdt.Terms{
		Algorithm: 2, Scope: 1, Home: "eu", Split: true, Period: 60e9, Phase: -1e9,
		Tiers: []crdt.Tier{{Limit: 100, Burst: 20}, {Region: "eu", Limit: 50, Burst: 10, MaxDelay: 1e9}},
	}
	us, eu = crdt.Origin{ID: 1 << 63, Region: "us"}, crdt.Origin{ID: 7, Region: "eu"}
	sample = crdt.Message{
		Header: crdt.Header{
			Kind: crdt.Muster, From: "us-1", Origin: us, Sent: 1798761600e9, Stream: 3, Seq: 9, Seqs: []uint64{4, 5},
			Echo: 1798761599e9, Since: -1, Cursor: 1 << 40, Own: true, Synced: true, Round: 6,
			Escrow: crdt.Escrow{
				Wanted: 1 << 50, Needed: 3, Granted: 2, Members: 77, Veteran: true, Marks: []crdt.Mark{{Stream: 1, Seq: 2}},
				Losses: []crdt.Loss{{Origin: eu, Rank: 1, Of: 3, Neighbours: 2, At: 1798761500e9}},
			},
		},
		Records: []crdt.Record{
			{ID: 1, Terms: sampleTerms.Encode(), Used: 2.5, Cells: crdt.Cells{{Origin: us, Slot: 1, Spent: 3, At: 1798761599e9}}},
			{ID: 2, Terms: sampleTerms.Encode(), Forced: true, Demand: 300, Cells: crdt.Cells{
				{Origin: eu, Slot: 1<<32 - 1, Spent: crdt.MaxSpend, Refunded: 2, At: 1798761601e9},
				{Origin: us, Slot: 2, Spent: 1, At: 1798761600e9},
			}},
		},
	}
)

func encode(m *crdt.Message) []byte {
	var e crdt.Encoder
	e.Begin(m.Header)
	for _, r := range m.Records {
		e.Add(r)
	}
	return e.Bytes()
}

func TestFormatOneIsStable(t *testing.T) {
	golden, err := os.ReadFile("testdata/v1.golden")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(encode(&sample), golden) {
		t.Error("the encoding has changed")
	}
	got, err := new(crdt.Decoder).Decode(golden)
	if err != nil || !reflect.DeepEqual(*got, sample) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if terms, err := crdt.DecodeTerms(got.Records[0].Terms); err != nil || !reflect.DeepEqual(terms, sampleTerms) {
		t.Errorf("got %+v, %v", terms, err)
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	_, err := new(crdt.Decoder).Decode([]byte{crdt.Version + 1, 0xff})
	if !errors.Is(err, crdt.ErrNewer) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	header := encode(&crdt.Message{})
	record := func(tail ...byte) []byte { return slices.Concat(header, []byte{1, 0, 0xc4, 0, 0xc2, 0, 0}, tail) }
	if _, err := new(crdt.Decoder).Decode(record(0x91, 0, 0, 1, 0, 0)); err != nil {
		t.Fatalf("the undamaged message: %v", err)
	}
	for name, msg := range map[string][]byte{
		"empty":               {},
		"cut short":           header[:len(header)-1],
		"too long":            make([]byte, crdt.MaxMessageSize+1),
		"four billion cells":  record(0xdd, 0xff, 0xff, 0xff, 0xff),
		"an unknown origin":   record(0x91, 5, 0, 1, 0, 0),
		"negative spend":      record(0x91, 0, 0, 0xff, 0, 0),
		"nil for spend":       record(0x91, 0, 0, 0xc0, 0, 0),
		"the largest uint64":  record(0x91, 0, 0, 1, 0, 0xcf, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff),
		"a slot past 32 bits": record(0x91, 0, 0xcf, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0),
	} {
		if _, err := new(crdt.Decoder).Decode(msg); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(&sample))
	f.Add([]byte(sampleTerms.Encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if terms, err := crdt.DecodeTerms(string(data)); err == nil {
			if again, err := crdt.DecodeTerms(terms.Encode()); err != nil || !reflect.DeepEqual(again, terms) {
				t.Fatalf("%+v came back as %+v, %v", terms, again, err)
			}
		}
		if m, err := new(crdt.Decoder).Decode(data); err == nil && len(data) < crdt.MaxMessageSize/2 {
			if again, err := new(crdt.Decoder).Decode(encode(m)); err != nil || !reflect.DeepEqual(again, m) {
				t.Fatalf("%+v came back as %+v, %v", m, again, err)
			}
		}
	})
}
