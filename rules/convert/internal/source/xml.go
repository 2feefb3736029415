package source

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// An Element is an XML element. Names are compared in any case, and the methods accept nil.
type Element struct {
	Pos
	Name     string
	Children []*Element

	attrs []xml.Attr
	text  []byte
}

// XML reads the top-level elements of a file, of which a fragment may have several.
func XML(f File) ([]*Element, error) {
	d := xml.NewDecoder(strings.NewReader(f.Text))
	d.Entity = xml.HTMLEntity
	d.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // a File is UTF-8 already
	open := []*Element{{}}
	for {
		line, _ := d.InputPos()
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Children, nil
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, Pos{f.Name, syntax.Line}.Errorf("%s", syntax.Msg)
		} else if err != nil {
			return nil, Pos{f.Name, line}.Errorf("%w", err)
		}
		switch parent := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			e := &Element{Pos: Pos{f.Name, line}, Name: token.Name.Local, attrs: token.Attr}
			if len(open) > MaxDepth {
				return nil, e.Errorf("%w: elements nest deeper than %d", ErrTooMuch, MaxDepth)
			}
			parent.Children, open = append(parent.Children, e), append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, token...)
		}
	}
}

// Is reports whether the element has the name.
func (e *Element) Is(name string) bool { return e != nil && strings.EqualFold(e.Name, name) }

// Attr returns an attribute without the space around it, or "".
func (e *Element) Attr(name string) string {
	if e == nil {
		return ""
	}
	for _, attr := range e.attrs {
		if strings.EqualFold(attr.Name.Local, name) {
			return strings.TrimSpace(attr.Value)
		}
	}
	return ""
}

// Text returns the element's own text without the space around it.
func (e *Element) Text() string {
	if e == nil {
		return ""
	}
	return strings.TrimSpace(string(e.text))
}

// Child returns the first child of a name, or nil.
func (e *Element) Child(name string) *Element {
	if all := e.All(name); len(all) > 0 {
		return all[0]
	}
	return nil
}

// All returns the children of a name.
func (e *Element) All(name string) (all []*Element) {
	if e == nil {
		return nil
	}
	for _, child := range e.Children {
		if child.Is(name) {
			all = append(all, child)
		}
	}
	return all
}

// Find returns the elements of a name at any depth below e.
func (e *Element) Find(name string) (found []*Element) {
	if e == nil {
		return nil
	}
	for _, child := range e.Children {
		if child.Is(name) {
			found = append(found, child)
		}
		found = append(found, child.Find(name)...)
	}
	return found
}
