package consumerfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// listNames are the members under which APIs return a list.
var listNames = []string{"consumers", "customers", "clients", "users", "accounts", "data", "items", "results", "rows", "records"}

type jsonReader struct {
	*reader
	text         []byte
	in           *json.Decoder
	line, offset int // of the latest consumer

	names   []string // of its members, which the next one is likely to share
	columns []column
}

func newDecoder(text []byte) *json.Decoder {
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber() // a long numeric name or key keeps its digits
	return in
}

// readJSON takes any series of consumers, arrays of them, and objects that hold such an array.
func (r *reader) readJSON(text []byte) {
	j := &jsonReader{reader: r, text: text, in: newDecoder(text), line: 1}
	var err error
	for wrapped := wrapsList(text); err == nil && !r.givenUp() && len(j.ahead()) > 0; {
		switch {
		case j.ahead()[0] == '[':
			err = j.readList()
		case wrapped:
			err = j.readWrapper()
		default:
			err = j.readConsumer()
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file ends in the middle of it")
	}
	if err != nil {
		r.failf(j.lineAhead(), "the JSON that starts here is not valid: %v", err)
	}
}

// ahead is the text from the next value on.
func (j *jsonReader) ahead() []byte { return bytes.TrimLeft(j.text[j.in.InputOffset():], " \t\r\n,:") }

func (j *jsonReader) lineAhead() int {
	next := len(j.text) - len(j.ahead())
	j.line, j.offset = j.line+bytes.Count(j.text[j.offset:next], []byte("\n")), next
	return j.line
}

// atList reads a member's name, and reports whether its value is a list of consumers.
func (j *jsonReader) atList() (bool, error) {
	token, err := j.in.Token()
	name, _ := token.(string)
	return slices.Contains(listNames, Plain(name)) && bytes.HasPrefix(j.ahead(), []byte("[")), err
}

func wrapsList(text []byte) bool {
	j := &jsonReader{text: text, in: newDecoder(text)}
	if open, _ := j.in.Token(); open != json.Delim('{') {
		return false
	}
	for j.in.More() {
		if list, err := j.atList(); list || err != nil || j.in.Decode(new(json.RawMessage)) != nil {
			return list
		}
	}
	return false
}

func (j *jsonReader) readWrapper() error {
	return j.within(func() error {
		switch list, err := j.atList(); {
		case err != nil:
			return err
		case list:
			return j.readList()
		}
		return j.in.Decode(new(json.RawMessage))
	})
}

func (j *jsonReader) readList() error { return j.within(j.readConsumer) }

// within reads an array or an object, by calling next for each part of it.
func (j *jsonReader) within(next func() error) error {
	_, err := j.in.Token()
	for err == nil && j.in.More() {
		if err = next(); j.givenUp() {
			return nil
		}
	}
	if err == nil {
		_, err = j.in.Token()
	}
	return err
}

// An object is decoded only if it is of a size for one consumer.
type object map[string]any

var errNotAConsumer = fmt.Errorf(`a consumer is an object such as {"name": "acme"}, of at most %d KiB`, maxRowSize>>10)

func (o *object) UnmarshalJSON(text []byte) error {
	if len(text) > maxRowSize || text[0] != '{' {
		return errNotAConsumer
	}
	return newDecoder(text).Decode((*map[string]any)(o))
}

func (j *jsonReader) readConsumer() error {
	line := j.lineAhead()
	var members object
	if err := j.in.Decode(&members); errors.Is(err, errNotAConsumer) {
		j.fail(line, err)
		return nil
	} else if err != nil {
		return err
	}
	if names := slices.Sorted(maps.Keys(members)); j.columns == nil || !slices.Equal(names, j.names) {
		columns, err := parseTitles(names)
		if err != nil {
			j.fail(line, err)
			return nil
		}
		j.names, j.columns = names, columns
		j.noteIgnored(columns)
	}
	var w row
	for i, c := range j.columns {
		if err := w.setJSON(c, members[j.names[i]]); err != nil {
			j.failf(line, "%s: %v", c.title, err)
		}
	}
	j.take(line, &w)
	return nil
}

func (w *row) setJSON(c column, value any) error {
	if value == nil || c.field == ignoredField {
		return nil
	}
	ofKeys := c.field == keyField || c.field == keysField || c.field == hashField
	switch value := value.(type) {
	case []any:
		if c.field == keysField {
			c.field = keyField
		}
		if ofKeys || c.field == limitsField || len(value) <= 1 {
			return w.setEach(c, value)
		}
	case map[string]any:
		if ofKeys {
			return w.addKeyObject(value)
		}
		if c.field == limitsField {
			return w.addLimitsObject(value)
		}
		if name, named := value["name"].(string); named {
			return w.set(c, name)
		}
	default:
		return w.set(c, fmt.Sprint(value))
	}
	return errors.New("this must be a single value")
}

func (w *row) setEach(c column, values []any) error {
	for _, value := range values {
		if err := w.setJSON(c, value); err != nil {
			return err
		}
	}
	return nil
}

// addKeyObject reads a key that has a status or an expiry of its own.
func (w *row) addKeyObject(members map[string]any) error {
	var one row
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if c := parseTitle(name); slices.Contains([]field{keyField, hashField, expiresField, activeField, revokedField}, c.field) {
			if err := one.setJSON(c, members[name]); err != nil {
				return err
			}
		}
	}
	if len(one.keys) == 0 {
		return errors.New(`a key's object needs a "key" or a "hash"`)
	}
	w.keys = append(w.keys, one.liveKeys()...)
	return nil
}

func (w *row) addLimitsObject(members map[string]any) error {
	for _, rule := range slices.Sorted(maps.Keys(members)) {
		if err := w.setJSON(column{field: ruleLimitField, rule: rule}, members[rule]); err != nil {
			return err
		}
	}
	return nil
}
