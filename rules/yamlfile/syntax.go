package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parseDocument returns the root of the only document that is not empty.
func parseDocument(src []byte) (*yaml.Node, *Problem) {
	src, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), src)
	if err != nil {
		return nil, &Problem{Line: 1, Message: err.Error()}
	}
	src = bytes.ReplaceAll(bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	in := &lineReader{src: src}
	roots, err := decode(in)
	switch {
	case err != nil:
		return nil, locate(src[:in.read], err)
	case len(roots) > 1:
		return nil, &Problem{Line: roots[1].Line, Message: "a second document starts here, and a file holds only one"}
	case len(roots) == 0:
		return &yaml.Node{}, nil
	}
	return roots[0], nil
}

// decode reads up to two documents that are not empty.
func decode(in io.Reader) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(in); len(roots) < 2; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && doc.Content[0].Tag != "!!null" {
			roots = append(roots, doc.Content[0])
		}
	}
	return roots, nil
}

// A lineReader yields a line at a time, and so knows how far the parser came.
type lineReader struct {
	src  []byte
	read int
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.read == len(r.src) {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), 256)], r.src[r.read:])
	if end := bytes.IndexByte(p[:n], '\n'); end >= 0 {
		n = end + 1
	}
	r.read += n
	return n, nil
}

var errorSyntax = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// locate finds the line of a syntax error. The parser names the start of the enclosing block, which
// may be the top of the file. The fault is in the last line without which the error goes away.
func locate(read []byte, err error) *Problem {
	parts := errorSyntax.FindStringSubmatch(err.Error())
	if strings.Contains(parts[2], "end of stream") {
		line, _ := strconv.Atoi(parts[1])
		return &Problem{Line: max(line, 1), Message: "a quotation that starts here is never closed"}
	}
	before, last := cutLastLine(read)
	const lookahead = 3 // lines that the parser may have read past the fault
	for range lookahead {
		if _, again := decode(&lineReader{src: before}); again == nil || again.Error() != err.Error() {
			break
		}
		before, last = cutLastLine(before)
	}
	return &Problem{Line: bytes.Count(before, []byte("\n")) + 1, Message: "not valid YAML: " + parts[2] + hint(parts[2], last)}
}

// cutLastLine cuts off the last line that is not blank or a comment.
func cutLastLine(text []byte) (before, last []byte) {
	for len(text) > 0 && (len(last) == 0 || last[0] == '#') {
		start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
		text, last = text[:start], bytes.Trim(text[start:], " \t\n")
	}
	return text, last
}

var needsQuotes = regexp.MustCompile(`/\{|[\s\[,]\*|[\[,]\s*:|[\[{].*\?`)

func hint(message string, line []byte) string {
	switch {
	case strings.Contains(message, "tab character"):
		return "; indent with spaces"
	case needsQuotes.Match(line):
		return `; values like "/users/{id}", "*.example.com" and "::1" need quotes`
	case strings.Contains(message, "expected key") || strings.Contains(message, "'-' indicator"):
		return "; check the indentation"
	}
	return ""
}
