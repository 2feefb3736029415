package nginx

import (
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// A directive is a name, its arguments and perhaps a block.
type directive struct {
	source.Pos
	name  string
	args  []string
	block []*directive
}

func (d *directive) String() string { return strings.Join(append([]string{d.name}, d.args...), " ") }

// arg returns an argument, or "".
func (d *directive) arg(i int) string {
	if d == nil || i < 0 || i >= len(d.args) {
		return ""
	}
	return d.args[i]
}

// option returns the value of an argument like burst=20.
func (d *directive) option(name string) (string, bool) {
	for _, arg := range d.args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// all returns the directives of a name in d's block.
func (d *directive) all(name string) (found []*directive) {
	for _, child := range d.block {
		if child.name == name {
			found = append(found, child)
		}
	}
	return found
}

// walk visits every directive below d.
func (d *directive) walk(visit func(*directive)) {
	for _, child := range d.block {
		visit(child)
		child.walk(visit)
	}
}

// A parser reads nginx's syntax, and that of the templates in which it is often kept. Ready-made
// parsers refuse those, and read includes from the operating system.
type parser struct {
	at        source.Pos
	rest      string
	templated []source.Pos // statements of a template, which are skipped
}

var (
	placeholder = regexp.MustCompile(`^(?:\{\{.{0,200}?\}\}|\$\{[^}\n]{0,200}\}|<%=.{0,200}?%>)`)
	statement   = regexp.MustCompile(`^(?:\{%.{0,400}?%\}|\{#.{0,400}?#\}|<%[^=].{0,400}?%>|(?:(?:\{\{.{0,400}?\}\}|\$\{[^}\n]*\}|\.\.\.)[ \t]*)+(?:\n|$))`)
	luaToken    = regexp.MustCompile(`(?s)--\[\[.*?\]\]|--[^\n]*|\[\[.*?\]\]|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[{}]`)
	escapes     = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")
)

func parse(f source.File) (block []*directive, templated []source.Pos, err error) {
	p := &parser{at: f.Start(), rest: f.Text}
	block, err = p.block(nil, 0)
	return block, p.templated, err
}

func (p *parser) take(n int) string {
	taken := p.rest[:n]
	p.rest = p.rest[n:]
	p.at.Line += strings.Count(taken, "\n")
	return taken
}

// skipSpace skips white space and comments, and reports whether anything is left.
func (p *parser) skipSpace() bool {
	for {
		p.take(len(p.rest) - len(strings.TrimLeft(p.rest, " \t\n\u00a0")))
		if !strings.HasPrefix(p.rest, "#") {
			return p.rest != ""
		}
		comment, _, _ := strings.Cut(p.rest, "\n")
		p.take(len(comment))
	}
}

func (p *parser) block(parent *directive, depth int) (block []*directive, err error) {
	if depth > source.MaxDepth {
		return nil, p.at.Errorf("%w: blocks nest deeper than %d", source.ErrTooMuch, source.MaxDepth)
	}
	for p.skipSpace() {
		if p.skipStatement() {
			continue
		}
		if p.rest[0] == '}' {
			if parent == nil {
				return nil, p.at.Errorf(`this "}" closes no block`)
			}
			p.take(1)
			return block, nil
		}
		d, err := p.directive(depth)
		if err != nil {
			return nil, err
		}
		block = append(block, d)
	}
	if parent != nil {
		return nil, parent.Errorf(`the block of %.40q has no closing "}"`, parent.name)
	}
	return block, nil
}

func (p *parser) skipStatement() bool {
	if !strings.ContainsRune("{<$.", rune(p.rest[0])) {
		return false
	}
	text := statement.FindString(p.rest)
	if text != "" && !strings.HasPrefix(text, "...") && !strings.HasPrefix(text, "{#") {
		p.templated = append(p.templated, p.at)
	}
	return p.take(len(text)) != ""
}

func (p *parser) directive(depth int) (*directive, error) {
	d := &directive{Pos: p.at}
	for words := 0; p.skipSpace() && p.rest[0] != '}'; {
		switch {
		case p.rest[0] == ';':
			p.take(1)
			return d, nil
		case strings.HasPrefix(p.rest, "{%") && p.skipStatement():
		case p.rest[0] == '{' && !placeholder.MatchString(p.rest):
			p.take(1)
			if strings.HasSuffix(d.name, "_by_lua_block") {
				return d, p.skipLua(d)
			}
			var err error
			d.block, err = p.block(d, depth+1)
			return d, err
		default:
			word, err := p.word()
			if err != nil {
				return nil, err
			}
			if words++; words == 1 {
				d.name = word
			} else {
				d.args = append(d.args, word)
			}
		}
	}
	return nil, d.Errorf(`%.40q does not end in ";"`, d.name)
}

func (p *parser) word() (string, error) {
	if quote := p.rest[0]; quote == '"' || quote == '\'' {
		for i := 1; i < len(p.rest); i++ {
			switch p.rest[i] {
			case '\\':
				i++
			case quote:
				return escapes.Replace(p.take(i + 1)[1:i]), nil
			}
		}
		return "", p.at.Errorf("this quote is never closed")
	}
	i := 0
	for i < len(p.rest) {
		c := p.rest[i]
		if c == '{' || c == '$' || c == '<' {
			if n := len(placeholder.FindString(p.rest[i:])); n > 0 {
				i += n
				continue
			}
		}
		if strings.ContainsRune(" \t\n;{", rune(c)) {
			break
		}
		if c == '\\' {
			i++
		}
		i++
	}
	return escapes.Replace(p.take(min(i, len(p.rest)))), nil
}

// skipLua skips to the brace that closes a block of Lua.
func (p *parser) skipLua(d *directive) error {
	for depth := 1; depth > 0; {
		found := luaToken.FindStringIndex(p.rest)
		if found == nil {
			return d.Errorf(`the block of %.40q has no closing "}"`, d.name)
		}
		switch p.take(found[1])[found[0]:] {
		case "{":
			depth++
		case "}":
			depth--
		}
	}
	return nil
}
