package source

import (
	"errors"
	"iter"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/rules/yamlfile"
)

// A Value is a YAML or JSON value. Looking into one that is absent, or of another shape, gives
// an absent Value that keeps the position.
type Value struct {
	Pos
	node   *yamlfile.Node
	offset int // lines of the file before the document
}

var (
	documentBreak = regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:[ \t]+#.*|[ \t]*)$|^%YAML.*$`)
	// A placeholder that is a whole value would read as a map, and one that is a whole line as nothing at all.
	templateValue = regexp.MustCompile(`(?m)^([ \t]*(?:- +)?(?:[\w.-]+: +|- +))(\$?\{\{.*\}\}\S*)[ \t]*$`)
	templateLine  = regexp.MustCompile(`(?m)^[ \t]*(?:\{\{.*\}\}|\{%.*%\})[ \t]*$`)
)

// YAML reads the documents of files, less the empty ones. A Kubernetes ConfigMap stands for the
// YAML files in it. It also returns the lines that it left out as statements of a template.
func YAML(files []File) (docs []Value, templated []Pos, err error) {
	for _, f := range files {
		outer, skipped, err := readYAML(f.Name, f.Text, 0)
		if err != nil {
			return nil, nil, err
		}
		templated = append(templated, skipped...)
		for _, doc := range outer {
			inner, err := doc.unwrap()
			if err != nil {
				return nil, nil, err
			}
			docs = append(docs, inner...)
		}
	}
	return docs, templated, nil
}

func (v Value) unwrap() (docs []Value, err error) {
	if !v.Get("kind").Is("ConfigMap") {
		return []Value{v}, nil
	}
	for name, file := range v.Get("data").Entries() {
		inner, _, err := readYAML(v.File, file.Text(), file.Line)
		if err != nil && (strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")) {
			return nil, err
		}
		docs = append(docs, inner...)
	}
	return docs, nil
}

func readYAML(file, text string, offset int) (docs []Value, templated []Pos, err error) {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if !strings.Contains(line, "{") {
			continue
		}
		if templateLine.MatchString(line) {
			lines[i], templated = "", append(templated, Pos{file, offset + i + 1})
		} else if m := templateValue.FindStringSubmatch(line); m != nil {
			lines[i] = m[1] + "'" + strings.ReplaceAll(m[2], "'", "''") + "'"
		}
	}
	for _, part := range documentBreak.Split(strings.Join(lines, "\n"), -1) {
		root, err := yamlfile.ParseTagged(file, []byte(part))
		if faults, ok := errors.AsType[yamlfile.Errors](err); ok {
			return nil, nil, Pos{file, offset + faults[0].Line}.Errorf("%s", faults[0].Message)
		} else if err != nil {
			return nil, nil, err
		}
		if root.Kind != yamlfile.Null {
			docs = append(docs, Value{Pos{file, offset + root.Line}, root, offset})
		}
		offset += strings.Count(part, "\n")
	}
	return docs, templated, nil
}

func (v Value) child(n *yamlfile.Node, line int) Value {
	return Value{Pos{v.File, v.offset + line}, n, v.offset}
}

// Exists reports whether the value is there and not null.
func (v Value) Exists() bool { return v.node != nil && (v.node.Kind != yamlfile.Null || v.Tag() != "") }

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yamlfile.Map }

// Tag returns the value's tag, such as !Ref.
func (v Value) Tag() string {
	if v.node == nil {
		return ""
	}
	return v.node.Tag
}

// Text returns a scalar as it was written, or "".
func (v Value) Text() string {
	if v.node == nil || v.node.Kind != yamlfile.Scalar {
		return ""
	}
	return v.node.Text
}

// Is reports whether the value is the word, in any case.
func (v Value) Is(word string) bool { return strings.EqualFold(v.Text(), word) }

// Get follows a path of keys, in any case.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		next := Value{Pos: v.Pos}
		for name, value := range v.Entries() {
			if name == key || next.node == nil && strings.EqualFold(name, key) {
				next = value
			}
		}
		v = next
	}
	return v
}

// Or returns the value if it exists, or else the other.
func (v Value) Or(other Value) Value {
	if v.Exists() || !other.Exists() {
		return v
	}
	return other
}

// Entries yields the keys and values of a map. A value's position is its key's.
func (v Value) Entries() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.node == nil {
			return
		}
		for _, pair := range v.node.Pairs {
			if !yield(pair.Key.Text, v.child(pair.Value, pair.Key.Line)) {
				return
			}
		}
	}
}

// Items returns the items of a list, without its empty rows. Any other value is a list of one.
func (v Value) Items() (items []Value) {
	switch {
	case !v.Exists():
		return nil
	case v.node.Kind != yamlfile.List:
		return []Value{v}
	}
	for _, item := range v.node.Items {
		if child := v.child(item, item.Line); child.Exists() {
			items = append(items, child)
		}
	}
	return items
}

// Texts returns the scalars of a list.
func (v Value) Texts() (texts []string) {
	for _, item := range v.Items() {
		if item.Text() != "" {
			texts = append(texts, item.Text())
		}
	}
	return texts
}
