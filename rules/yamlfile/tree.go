// Package yamlfile reads the YAML files that people write. It keeps them within fixed limits, and
// reports every fault at once, each with its file, its line and the nearest known name.
package yamlfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Limits on a file. What an alias stands for counts each time that it is used.
const (
	MaxSize   = 4 << 20 // bytes
	MaxDepth  = 32
	MaxValues = 1_000_000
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

func (k Kind) String() string { return [...]string{"nothing", "a single value", "a list", "a map"}[k] }

// A Node is a value, with aliases and merge keys resolved.
// Scalars stay text as written, so 010, no and 1e3 are never reinterpreted.
type Node struct {
	Kind  Kind
	Line  int
	Text  string
	Tag   string // such as !Ref; only from ParseTagged
	Items []*Node
	Pairs []Pair // in order, repeated keys included

	unknown bool // a key that [Decoder.Object] has reported
}

// A Pair is an entry of a map.
type Pair struct{ Key, Value *Node }

// Get returns the value of a map's key, or nil.
func (n *Node) Get(key string) *Node {
	for _, pair := range n.Pairs {
		if pair.Key.Text == key {
			return pair.Value
		}
	}
	return nil
}

// Stated counts how many of the keys a map has.
func (n *Node) Stated(keys ...string) (count int) {
	for _, key := range keys {
		if n.Get(key) != nil {
			count++
		}
	}
	return count
}

// Mentions reports whether a map that was read as an object has the key, if only misspelt. It spares
// a second error for one slip.
func (n *Node) Mentions(key string) bool {
	return n.Get(key) != nil ||
		slices.ContainsFunc(n.Pairs, func(p Pair) bool { return p.Key.unknown && Nearest(p.Key.Text, []string{key}) != "" })
}

// Parse reads the one document of a file in UTF-8 or UTF-16. An empty one is a Null node.
// The error is of type Errors, and file names the source in it.
func Parse(file string, src []byte) (*Node, error) { return parse(file, src, &builder{}) }

// ParseTagged is Parse for other programs' files, whose values may have tags of their own.
func ParseTagged(file string, src []byte) (*Node, error) {
	return parse(file, src, &builder{tags: true})
}

func parse(file string, src []byte, b *builder) (*Node, error) {
	if len(src) > MaxSize {
		return nil, Errors{{file, 1, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20)}}
	}
	doc, problem := parseDocument(joinSurrogates(src))
	if problem == nil {
		root := b.build(doc, 0)
		if problem = b.problem; problem == nil {
			return root, nil
		}
	}
	problem.File = file
	return nil, Errors{*problem}
}

// A builder copies the parser's tree, and stops at the first limit that it passes.
type builder struct {
	tags          bool // whether they are allowed
	values, bytes int
	alias         *yaml.Node // the outermost one being expanded
	problem       *Problem
}

func (b *builder) build(n *yaml.Node, depth int) *Node {
	if n.Kind == yaml.AliasNode {
		if b.alias == nil {
			b.alias = n
			defer func() { b.alias = nil }()
		}
		n = n.Alias
	}
	out := &Node{Line: max(n.Line, 1), Tag: ownTag(n)}
	if !b.admit(n, depth) {
		return out
	}
	switch n.Kind {
	case yaml.SequenceNode:
		out.Kind = List
		for _, item := range n.Content {
			if out.Items = append(out.Items, b.build(item, depth+1)); b.problem != nil {
				break
			}
		}
	case yaml.MappingNode:
		out.Kind, out.Pairs = Map, b.pairs(n, depth+1)
	case yaml.ScalarNode:
		if n.Tag != "!!null" {
			out.Kind, out.Text = Scalar, n.Value
		}
	}
	return out
}

// ownTag returns a node's tag, unless it is one of YAML's standard ones.
func ownTag(n *yaml.Node) string {
	if len(n.Tag) > 1 && n.Tag[1] != '!' {
		return n.Tag
	}
	return ""
}

func (b *builder) admit(n *yaml.Node, depth int) bool {
	b.values++
	b.bytes += len(n.Value)
	switch {
	case b.problem != nil:
	case depth > MaxDepth:
		b.fail(n, "values are nested more than %d deep", MaxDepth)
	case b.values > MaxValues:
		b.fail(n, "the file holds more than %d values, counting each use of an alias", MaxValues)
	case b.bytes > 2*MaxSize:
		b.fail(n, "aliases expand the file to more than %d MiB", 2*MaxSize>>20)
	case !b.tags && ownTag(n) != "":
		b.fail(n, "YAML takes %s for a tag; put the value in quotes", Quote(n.Tag))
	}
	return b.problem == nil
}

func (b *builder) fail(n *yaml.Node, format string, args ...any) {
	if b.alias != nil {
		n = b.alias
	}
	if b.problem == nil {
		b.problem = &Problem{Line: n.Line, Message: fmt.Sprintf(format, args...)}
	}
}

// pairs returns a map's own entries, then those that its merge keys add.
func (b *builder) pairs(n *yaml.Node, depth int) (pairs []Pair) {
	var merged []*Node
	for entry := range slices.Chunk(n.Content, 2) {
		switch value := b.build(entry[1], depth); {
		case b.problem != nil:
			return nil
		case entry[0].Tag != "!!merge":
			pairs = append(pairs, Pair{b.build(entry[0], depth), value})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	if merged == nil {
		return pairs
	}
	seen := map[string]bool{}
	for _, pair := range pairs {
		seen[pair.Key.Text] = true
	}
	for _, source := range merged {
		if source.Kind != Map {
			b.fail(n, "<< merges maps, not %s", source.Kind)
		}
		for _, pair := range source.Pairs {
			if !seen[pair.Key.Text] {
				seen[pair.Key.Text] = true
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}
