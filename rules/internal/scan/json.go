package scan

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const jsonSpace = " \t\r\n"

// AddJSON adds the values at a dotted path in a JSON object. Names match in any case, as in Go's own
// decoder. It does not validate: a value counts even if what surrounds it suits only a lenient server.
func (v *Values) AddJSON(body []byte, path string) {
	body = bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), jsonSpace)
	if len(body) > 0 && (body[0] != '{' || bytes.IndexByte(body, 0) >= 0) {
		v.Unreadable = true
		return
	}
	for len(body) > 0 && body[0] == '{' {
		body = bytes.TrimLeft(v.object(body[1:], path), jsonSpace)
	}
}

// object searches the members of an object whose brace is already read, and returns what follows it.
// It calls itself once for each name of path, so a client's nesting does not deepen the stack.
func (v *Values) object(text []byte, path string) []byte {
	wanted, below, nested := strings.Cut(path, ".")
	for depth := 1; depth > 0 && len(text) > 0; {
		c := text[0]
		text = text[1:]
		switch c {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			var name []byte
			name, text = cutString(text)
			value, isName := bytes.CutPrefix(bytes.TrimLeft(text, jsonSpace), []byte(":"))
			if depth > 1 || !isName || !AnyCase(v.peek(appendUnquoted(v.buf, name)), wanted) {
				continue
			}
			if text = bytes.TrimLeft(value, jsonSpace); !nested {
				v.scalar(text)
			} else if len(text) > 0 && text[0] == '{' {
				text = v.object(text[1:], below)
			}
		}
	}
	return text
}

// scalar adds the value with which text starts. 42, 42.0 and "42" are the same, and null is empty.
func (v *Values) scalar(text []byte) {
	if len(text) == 0 || text[0] == '{' || text[0] == '[' {
		v.Unreadable = true
		return
	}
	if text[0] == '"' {
		quoted, _ := cutString(text[1:])
		v.keep(appendUnquoted(v.buf, quoted))
		return
	}
	if end := bytes.IndexAny(text, jsonSpace+",}]"); end >= 0 {
		text = text[:end]
	}
	if string(text) == "null" {
		text = nil
	} else if bytes.ContainsAny(text, ".eE") && len(bytes.Trim(text, "0123456789.eE+-")) == 0 {
		if number, err := strconv.ParseFloat(String(text), 64); err == nil {
			v.keep(strconv.AppendFloat(v.buf, number, 'f', -1, 64))
			return
		}
	}
	v.Add(text)
}

// cutString splits text, which follows an opening quote, at the closing one.
func cutString(text []byte) (quoted, rest []byte) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i], text[i+1:]
		}
	}
	return text, nil
}

func appendUnquoted(dst, quoted []byte) []byte {
	for len(quoted) > 0 {
		r, size := utf8.DecodeRune(quoted)
		if r == '\\' && len(quoted) > 1 {
			r, size = unescapeJSON(quoted)
		}
		dst, quoted = utf8.AppendRune(dst, r), quoted[size:]
	}
	return dst
}

func unescapeJSON(text []byte) (r rune, size int) {
	if i := strings.IndexByte("bfnrt", text[1]); i >= 0 {
		return rune("\b\f\n\r\t"[i]), 2
	}
	first, ok := codeUnit(text)
	if !ok {
		return rune(text[1]), 2
	}
	if second, ok := codeUnit(text[6:]); ok {
		if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return first, 6
}

// codeUnit reads \uXXXX.
func codeUnit(text []byte) (r rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	for _, c := range text[2:6] {
		if unhex(c) > 15 {
			return 0, false
		}
		r = r<<4 | rune(unhex(c))
	}
	return r, true
}
