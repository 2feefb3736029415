package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
)

const commandVersion = 1

// Bounds on a command, in bytes.
const (
	MaxCommandSize = 8 << 20 // encoded
	MaxRemarkSize  = 200     // of a note, a reason or who asked; the rest is cut off
)

// A Command is one change to the store. Applying it again gives the first result and changes
// nothing, so a proposer that does not know the outcome sends the same Command once more.
type Command struct {
	ID string    // unique
	By string    // who asked, for the record
	At time.Time // by the proposer's clock: the machine has none
	Op Op
}

// An Op is what a Command does. The types in this package that are named for an action are the Ops.
type Op interface {
	// apply changes s, a shallow copy that is dropped on error, and writes through none of its fields.
	apply(s *State, c Command) *Error
}

// ops names each Op in the log.
var ops = map[string]reflect.Type{
	"set_rules":       reflect.TypeFor[SetRules](),
	"set_fleet":       reflect.TypeFor[SetFleet](),
	"set_hash_key":    reflect.TypeFor[SetHashKey](),
	"set_roster":      reflect.TypeFor[SetRoster](),
	"add_consumer":    reflect.TypeFor[AddConsumer](),
	"set_consumer":    reflect.TypeFor[SetConsumer](),
	"rotate_consumer": reflect.TypeFor[RotateConsumer](),
	"revoke_consumer": reflect.TypeFor[RevokeConsumer](),
	"remove_consumer": reflect.TypeFor[RemoveConsumer](),
	"add_block":       reflect.TypeFor[AddBlock](),
	"remove_block":    reflect.TypeFor[RemoveBlock](),
	"begin_stage":     reflect.TypeFor[BeginStage](),
	"stage_consumers": reflect.TypeFor[StageConsumers](),
	"commit_stage":    reflect.TypeFor[CommitStage](),
	"abort_stage":     reflect.TypeFor[AbortStage](),
}

// NewCommand wraps op with a fresh ID.
func NewCommand(by string, at time.Time, op Op) Command {
	return Command{ID: rand.Text(), By: by, At: at.UTC(), Op: op}
}

type envelope struct {
	Version int             `json:"v"`
	ID      string          `json:"id"`
	By      string          `json:"by,omitempty"`
	At      time.Time       `json:"at"`
	Op      string          `json:"op"`
	Args    json.RawMessage `json:"args"`
}

// Encode gives the command as a log entry.
func (c Command) Encode() ([]byte, error) {
	e := envelope{Version: commandVersion, ID: c.ID, By: c.By, At: c.At}
	for name, t := range ops {
		if t == reflect.TypeOf(c.Op) {
			e.Op = name
		}
	}
	if e.Op == "" || e.ID == "" {
		return nil, fmt.Errorf("a command needs an ID and an Op by value, not %q and %T", c.ID, c.Op)
	}
	var err error
	if e.Args, err = json.Marshal(c.Op); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", e.Op, err)
	}
	data, err := json.Marshal(e)
	if len(data) > MaxCommandSize {
		return nil, refuse(Invalid, "%s takes %d bytes, and the most is %d", e.Op, len(data), MaxCommandSize)
	}
	return data, err
}

// DecodeCommand reads a log entry. The error is [ErrNewer] for an unknown version or Op.
func DecodeCommand(data []byte) (Command, error) {
	if len(data) > MaxCommandSize {
		return Command{}, fmt.Errorf("a command of %d bytes: the most is %d", len(data), MaxCommandSize)
	}
	var e envelope
	err := json.Unmarshal(data, &e)
	t, known := ops[e.Op]
	switch {
	case e.Version > commandVersion:
		return Command{}, fmt.Errorf("command format %d: %w", e.Version, ErrNewer)
	case err != nil:
		return Command{}, fmt.Errorf("unreadable command: %w", err)
	case e.Version != commandVersion || e.ID == "" || e.Op == "":
		return Command{}, errors.New("unreadable command: it lacks a version, an ID or an op")
	case !known:
		return Command{}, fmt.Errorf("command %q: %w", e.Op, ErrNewer)
	}
	op := reflect.New(t)
	if err := json.Unmarshal(e.Args, op.Interface()); err != nil {
		return Command{}, fmt.Errorf("unreadable %s command: %w", e.Op, err)
	}
	return Command{ID: e.ID, By: clip(e.By, MaxRemarkSize), At: e.At, Op: op.Elem().Interface().(Op)}, nil
}
