package rules

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rules/internal/yamltree"
)

type node = yamltree.Node

// A decoder reads the values of a file, and goes on after a fault so as to report them all.
type decoder struct {
	file   string
	errors Errors
	field  string // the one being read, for messages
	zones  map[string]*time.Location
}

// fail records a fault in the value of the current field.
func (d *decoder) fail(n *node, format string, args ...any) {
	d.failAt(n.Line, d.field+": "+fmt.Sprintf(format, args...))
}

func (d *decoder) failAt(line int, message string) {
	d.errors = append(d.errors, Problem{d.file, line, message})
}

// check records err, if there is one, and reports whether there was none.
func (d *decoder) check(n *node, err error) bool {
	if err != nil {
		d.fail(n, "%v", err)
	}
	return err == nil
}

func (d *decoder) expect(n *node, kind yamltree.Kind) bool {
	names := [...]string{yamltree.Null: "nothing", yamltree.Scalar: "a single value", yamltree.List: "a list", yamltree.Map: "a map"}
	if n.Kind != kind {
		d.fail(n, "expected %s, found %s", names[kind], names[n.Kind])
	}
	return n.Kind == kind
}

// entries visits a map whose names the user chooses.
func (d *decoder) entries(n *node, visit func(name, value *node)) {
	if !d.expect(n, yamltree.Map) {
		return
	}
	seen := make(map[string]int, len(n.Pairs))
	for _, pair := range n.Pairs {
		if line, again := seen[pair.Key.Text]; again {
			d.failAt(pair.Key.Line, fmt.Sprintf("%s is already set on line %d", quote(pair.Key.Text), line))
		} else if d.expect(pair.Key, yamltree.Scalar) {
			seen[pair.Key.Text] = pair.Key.Line
			visit(pair.Key, pair.Value)
		}
	}
}

// fields maps the names that a map may hold to what reads each value.
type fields map[string]func(*node)

// object reads a map of known fields, and reports whether it found no fault.
func (d *decoder) object(n *node, known fields) bool {
	outer, before := d.field, len(d.errors)
	d.entries(n, func(name, value *node) {
		read := known[name.Text]
		if read == nil {
			d.failAt(name.Line, unknown("field", name.Text, slices.Collect(maps.Keys(known))).Error())
			return
		}
		d.field = name.Text
		read(value)
		d.field = outer
	})
	return len(d.errors) == before
}

// each visits the items of a list, or a value that stands for a list of one.
func (d *decoder) each(n *node, visit func(*node)) {
	if n.Kind != yamltree.List {
		visit(n)
		return
	}
	if len(n.Items) == 0 {
		d.fail(n, "the list is empty")
	}
	for _, item := range n.Items {
		visit(item)
	}
}

// parsed reads a scalar through parse. It returns nil after a fault.
func parsed[T any](d *decoder, n *node, parse func(string) (T, error)) *T {
	if !d.expect(n, yamltree.Scalar) {
		return nil
	}
	value, err := parse(n.Text)
	if !d.check(n, err) {
		return nil
	}
	return &value
}

// into returns a reader that parses a scalar into field.
func into[T any](d *decoder, field *T, parse func(string) (T, error)) func(*node) {
	return func(n *node) { override(field, parsed(d, n, parse)) }
}

// optional is into for a field that is nil unless it is stated.
func optional[T any](d *decoder, field **T, parse func(string) (T, error)) func(*node) {
	return func(n *node) { *field = parsed(d, n, parse) }
}

// listInto is into for a scalar or a list of them.
func listInto[T any](d *decoder, field *[]T, parse func(string) (T, error)) func(*node) {
	return func(n *node) {
		d.each(n, func(item *node) {
			if value := parsed(d, item, parse); value != nil {
				*field = append(*field, *value)
			}
		})
	}
}

func anyText(text string) (string, error) { return text, nil }

// someText is text that is not empty and stays on one line.
func someText(text string) (string, error) {
	if text == "" || strings.ContainsFunc(text, isControl) {
		return "", fmt.Errorf("%s is empty or holds a control character", quote(text))
	}
	return text, nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// token is the name of a header or a method.
func token(text string) (string, error) {
	if text == "" || strings.Trim(text, alphanumeric+"!#$%&'*+-.^_`|~") != "" {
		return "", fmt.Errorf("%s is not a name that HTTP allows", quote(text))
	}
	return text, nil
}

func between[T int | int64](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("%s is not a whole number from %d to %d", quote(text), least, most)
		}
		return T(n), nil
	}
}

// oneOf reads a name as its position among names.
func oneOf[T ~uint8](names ...string) func(string) (T, error) {
	return func(text string) (T, error) {
		i := slices.Index(names, strings.ReplaceAll(strings.ToLower(text), "_", "-"))
		if i < 0 {
			return 0, unknown("value", text, names)
		}
		return T(i), nil
	}
}

// either reads one of two names as a flag.
func either(off, on string) func(string) (bool, error) {
	return func(text string) (bool, error) {
		i, err := oneOf[uint8](off, on)(text)
		return i == 1, err
	}
}

var boolean = either("false", "true")

func duration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d == 0 {
		return 0, nil
	}
	d, _, err := parsePeriod(strings.ToLower(text))
	return d, err
}
