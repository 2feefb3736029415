// Package scan reads values out of the raw bytes of a request without allocating.
package scan

import (
	"bytes"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// AppendFolded appends text in lower case. Letters that some comparison ignoring case takes
// for one another, such as k and the Kelvin sign, come out the same.
func AppendFolded(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		c := text[i]
		if c < utf8.RuneSelf {
			dst = append(dst, lower(c))
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if size == 1 {
			dst = append(dst, c)
		} else {
			dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
		}
		i += size
	}
	return dst
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// Fold is AppendFolded for a string.
func Fold(text string) string { return string(AppendFolded(nil, []byte(text))) }

// Escape decodes the %XX with which text starts, if it does.
func Escape(text []byte) (c byte, ok bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	high, low := unhex(text[1]), unhex(text[2])
	return high<<4 | low, high|low < 16
}

// unhex returns the value of a hexadecimal digit, or 16.
func unhex(c byte) byte {
	switch {
	case '0' <= c && c <= '9':
		return c - '0'
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return c | 0x20 - 'a' + 10
	}
	return 16
}

// AppendUnescaped appends text with each %XX decoded and each + replaced by plus. A stray % stays.
func AppendUnescaped(dst, text []byte, plus byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if decoded, ok := Escape(text[i:]); ok {
			c = decoded
			i += 2
		} else if c == '+' {
			c = plus
		}
		dst = append(dst, c)
	}
	return dst
}

// Cut is bytes.Cut for a separator of one byte.
func Cut(text []byte, separator byte) (before, after []byte) {
	if i := bytes.IndexByte(text, separator); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, nil
}

// Bytes returns a view of text, which must not be changed.
func Bytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// String returns a view of text, which must not be kept.
func String(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
