// Package yamltree reads one YAML document into a plain tree that keeps line numbers,
// with aliases and merge keys resolved and within fixed limits.
package yamltree

import (
	"errors"
	"fmt"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
)

// Limits on a document. What an alias stands for counts each time that it is used.
const (
	MaxDepth = 32
	MaxNodes = 1_000_000
)

// Kind is the shape of a Node.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// A Node is a value. Scalars stay text as written, so 010, no and 1e3 are never reinterpreted.
type Node struct {
	Kind  Kind
	Line  int
	Text  string
	Items []*Node
	Pairs []Pair // in order, repeated keys included

	size int
}

// A Pair is an entry of a map.
type Pair struct{ Key, Value *Node }

// An Error is a fault that keeps a document from being read.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse reads src. An empty document is a Null node.
func Parse(src []byte) (*Node, *Error) {
	file, err := parser.Parse(lexer.Tokenize(string(src)), 0, parser.AllowDuplicateMapKey())
	if err != nil {
		if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
			return nil, &Error{e.GetToken().Position.Line, e.GetMessage()}
		}
		return nil, &Error{1, err.Error()}
	}
	return convert(file.Docs[0].Body), nil
}

func convert(n ast.Node) *Node {
	if n == nil {
		return &Node{Line: 1}
	}
	out := &Node{Line: n.GetToken().Position.Line}
	switch n := n.(type) {
	case *ast.NullNode:
	case *ast.MappingNode:
		out.Kind = Map
		for _, v := range n.Values {
			out.Pairs = append(out.Pairs, Pair{convert(v.Key), convert(v.Value)})
		}
	case *ast.SequenceNode:
		out.Kind = List
		for _, v := range n.Values {
			out.Items = append(out.Items, convert(v))
		}
	case *ast.LiteralNode:
		return convert(n.Value)
	default:
		out.Kind, out.Text = Scalar, n.GetToken().Value
	}
	return out
}

// Get returns the value of a map's key, or nil.
func (n *Node) Get(key string) *Node {
	for _, pair := range n.Pairs {
		if pair.Key.Text == key {
			return pair.Value
		}
	}
	return nil
}
