package yamlfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxErrors = 1000

// A Decoder reads the values of a file, and goes on after a fault so as to report them all.
type Decoder struct {
	File string

	errors Errors
	field  string // the one being read, for messages
}

// Fail records a fault in the value of the field that is being read.
func (d *Decoder) Fail(n *Node, format string, args ...any) {
	d.FailAt(n.Line, "%s: %s", cmp.Or(d.field, "the file"), fmt.Sprintf(format, args...))
}

// FailAt records a fault on a line.
func (d *Decoder) FailAt(line int, format string, args ...any) {
	d.errors = append(d.errors, Problem{d.File, line, fmt.Sprintf(format, args...)})
}

// Check records err, if there is one, and reports whether there was none.
func (d *Decoder) Check(n *Node, err error) bool {
	if err != nil {
		d.Fail(n, "%v", err)
	}
	return err == nil
}

// Err returns the faults as Errors, in order of line and bounded in number, or nil.
func (d *Decoder) Err() error {
	if d.errors == nil {
		return nil
	}
	problems := slices.Compact(slices.SortedFunc(slices.Values(d.errors), func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, strings.Compare(a.Message, b.Message))
	}))
	if more := len(problems) - maxErrors; more > 1 {
		problems[maxErrors].Message = fmt.Sprintf("and %d more from here on", more)
		problems = problems[:maxErrors+1]
	}
	return Errors(problems)
}

// Expect reports whether n is of that kind, and records a fault if not.
func (d *Decoder) Expect(n *Node, kind Kind) bool {
	if n.Kind != kind {
		d.Fail(n, "expected %s, found %s", kind, n.Kind)
	}
	return n.Kind == kind
}

// Entries visits a map whose names the user chooses.
func (d *Decoder) Entries(n *Node, visit func(name, value *Node)) {
	if !d.Expect(n, Map) {
		return
	}
	seen := make(map[string]int, len(n.Pairs))
	for _, pair := range n.Pairs {
		if line, again := seen[pair.Key.Text]; again {
			d.FailAt(pair.Key.Line, "%s is already set on line %d", Quote(pair.Key.Text), line)
		} else if d.Expect(pair.Key, Scalar) {
			seen[pair.Key.Text] = pair.Key.Line
			visit(pair.Key, pair.Value)
		}
	}
}

// Fields maps the names that a map may hold to what reads each value.
type Fields map[string]func(*Node)

// Object reads a map of known fields, and reports whether it found no fault.
func (d *Decoder) Object(n *Node, known Fields) bool {
	outer, before := d.field, len(d.errors)
	d.Entries(n, func(name, value *Node) {
		read := known[name.Text]
		if read == nil {
			name.unknown = true
			d.FailAt(name.Line, "%v", Unknown("field", name.Text, slices.Collect(maps.Keys(known))))
			return
		}
		d.field = name.Text
		read(value)
		d.field = outer
	})
	return len(d.errors) == before
}

// Each visits the items of a list that is not empty, or a value that stands for a list of one.
func (d *Decoder) Each(n *Node, visit func(*Node)) {
	if n.Kind != List {
		visit(n)
		return
	}
	if len(n.Items) == 0 {
		d.Fail(n, "the list is empty")
	}
	for _, item := range n.Items {
		visit(item)
	}
}

// Parsed reads a scalar through parse. It returns nil after a fault.
func Parsed[T any](d *Decoder, n *Node, parse func(string) (T, error)) *T {
	if !d.Expect(n, Scalar) {
		return nil
	}
	value, err := parse(n.Text)
	if !d.Check(n, err) {
		return nil
	}
	return &value
}

// Into returns a reader, for Fields, that parses a scalar into field.
func Into[T any](d *Decoder, field *T, parse func(string) (T, error)) func(*Node) {
	return func(n *Node) {
		if value := Parsed(d, n, parse); value != nil {
			*field = *value
		}
	}
}

// Optional is Into for a field that is nil unless it is stated.
func Optional[T any](d *Decoder, field **T, parse func(string) (T, error)) func(*Node) {
	return func(n *Node) { *field = Parsed(d, n, parse) }
}

// ListInto is Into for a scalar or a list of them.
func ListInto[T any](d *Decoder, field *[]T, parse func(string) (T, error)) func(*Node) {
	return func(n *Node) {
		d.Each(n, func(item *Node) {
			if value := Parsed(d, item, parse); value != nil {
				*field = append(*field, *value)
			}
		})
	}
}
