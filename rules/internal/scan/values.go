package scan

import "bytes"

// Values collects the values that a request gives for one name. It reuses its memory.
type Values struct {
	All [][]byte

	// Unreadable is set when there may be a value that could not be read.
	Unreadable bool

	buf []byte
}

// Reset forgets the values.
func (v *Values) Reset() { v.All, v.Unreadable, v.buf = v.All[:0], false, v.buf[:0] }

// Add adds a value without copying it.
func (v *Values) Add(value []byte) { v.All = append(v.All, value) }

// AddFolded adds a value in lower case.
func (v *Values) AddFolded(value []byte) { v.keep(AppendFolded(v.buf, value)) }

// keep adds what was appended to the buffer.
func (v *Values) keep(grown []byte) {
	v.Add(grown[len(v.buf):])
	v.buf = grown
}

// peek returns what was appended to the buffer, valid until the next append.
func (v *Values) peek(grown []byte) []byte {
	start := len(v.buf)
	v.buf = grown[:start]
	return grown[start:]
}

// SameName compares a name that was sent with one that is wanted.
type SameName func(sent []byte, wanted string) bool

// Exact is the SameName that minds case.
func Exact(sent []byte, wanted string) bool { return string(sent) == wanted }

// AnyCase is the SameName of the many servers that ignore case.
func AnyCase(sent []byte, wanted string) bool {
	for i, c := range sent {
		if c >= 0x80 {
			return bytes.EqualFold(sent, Bytes(wanted))
		}
		if i >= len(wanted) || lower(c) != lower(wanted[i]) {
			return false
		}
	}
	return len(sent) == len(wanted)
}

// AddQuery adds the decoded values of a name in a query or a URL-encoded form.
// With no name, it adds the names themselves.
func (v *Values) AddQuery(query []byte, name string, same SameName) {
	for len(query) > 0 {
		var pair []byte
		pair, query = Cut(query, '&')
		key, value := Cut(pair, '=')
		if name == "" {
			v.keep(AppendUnescaped(v.buf, key, ' '))
		} else if same(v.peek(AppendUnescaped(v.buf, key, ' ')), name) {
			v.keep(AppendUnescaped(v.buf, value, ' '))
		}
	}
}

// AddCookies adds the values of a name in one Cookie header, unquoted and decoded.
func (v *Values) AddCookies(header []byte, name string) {
	for len(header) > 0 {
		var pair []byte
		pair, header = Cut(header, ';')
		if key, value := Cut(pair, '='); AnyCase(bytes.TrimSpace(key), name) {
			v.keep(AppendUnescaped(v.buf, bytes.Trim(value, " \t\""), '+'))
		}
	}
}

// AddForm adds the values of a field of a form, which is URL-encoded unless contentType says multipart.
func (v *Values) AddForm(body, contentType []byte, name string) {
	if kind, _ := Cut(contentType, '/'); !AnyCase(bytes.TrimSpace(kind), "multipart") {
		v.AddQuery(body, name, AnyCase)
		return
	}
	delimiter := v.peek(append(append(v.buf, "\r\n--"...), parameter(contentType, "boundary")...))
	_, rest, more := bytes.Cut(body, delimiter[2:])
	for more {
		var part []byte
		part, rest, more = bytes.Cut(rest, delimiter)
		if headers, value, ok := bytes.Cut(part, []byte("\r\n\r\n")); ok && AnyCase(partName(headers), name) {
			v.Add(value)
		}
	}
	// Servers accept many spellings of a part, so not finding one proves nothing.
	v.Unreadable = len(v.All) == 0
}

func partName(headers []byte) []byte {
	for len(headers) > 0 {
		var line []byte
		line, headers = Cut(headers, '\n')
		if name, value := Cut(line, ':'); AnyCase(name, "content-disposition") {
			return parameter(value, "name")
		}
	}
	return nil
}

// parameter returns b from a header's value such as: kind; a="b".
func parameter(header []byte, name string) []byte {
	for len(header) > 0 {
		var pair []byte
		pair, header = Cut(header, ';')
		if key, value := Cut(pair, '='); AnyCase(bytes.TrimSpace(key), name) {
			return bytes.Trim(value, " \t\r\"")
		}
	}
	return nil
}
