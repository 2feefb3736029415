package store

import (
	"errors"
	"fmt"
	"strings"
)

const maxMessageSize = 1000

// ErrNewer marks a command or snapshot that only a later release can read.
var ErrNewer = errors.New("written by a newer tidegate; upgrade this one")

// Code is why a command was refused.
type Code string

// The codes.
const (
	Invalid  Code = "invalid"
	NotFound Code = "not_found"
	Conflict Code = "conflict"
)

// An Error is the refusal of a command. Every node reaches the same one, and nothing has changed.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: clip(fmt.Sprintf(format, args...), maxMessageSize)}
}

// clip cuts a text that is only for people to read. Kept whole, such texts could grow a snapshot
// past what a node reads back.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "")
}
