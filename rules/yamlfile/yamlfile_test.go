package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func show(n *Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, show(item))
	}
	for _, pair := range n.Pairs {
		parts = append(parts, show(pair.Key)+"="+show(pair.Value))
	}
	return [...]string{Null: "null", Scalar: n.Text, List: fmt.Sprint(parts), Map: "{" + strings.Join(parts, " ") + "}"}[n.Kind]
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "a: [010, no, é]\nb: ~\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, src := range []string{
		plain, utf16, "\ufeff" + plain, strings.TrimSpace(plain),
		strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
		"# title\n---\n" + plain + "---\n",
		"{\n\t\"a\": [\"010\", \"no\", \"\\u00e9\"],\n\t\"b\": null\n}",
	} {
		if root, err := Parse("f", []byte(src)); err != nil || show(root) != "{a=[010 no é] b=null}" {
			t.Errorf("%q: got %v, %v", src, root, err)
		}
	}
}

func TestAliasesAndMerges(t *testing.T) {
	root, err := Parse("f", []byte("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}\n- *b"))
	if want := "[{x=1 y=1} {y=2 z=2} {x=3 y=1 z=2} {y=2 z=2}]"; err != nil || show(root) != want {
		t.Errorf("got %v, %v; want %s", root, err, want)
	}
}

func TestParseTagged(t *testing.T) {
	if root, err := ParseTagged("f", []byte("a: !Ref b")); err != nil || root.Get("a").Tag != "!Ref" || root.Get("a").Text != "b" {
		t.Errorf("got %v, %v", root, err)
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	const head, tail = "rules:\n  - name: a\n    limit: 1/s\n", "\n\n  # next\n  - name: b\n    limit: 1/s\n"
	bomb := "a0: &a0 [x, x]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct {
		src  string
		line int
		want string
	}{
		{head + "   key: ip" + tail, 4, "check the indentation"},
		{head + "\tkey: ip" + tail, 4, "indent with spaces"},
		{head + "    key ip" + tail, 4, "expected ':'"},
		{head + "    key: header: x" + tail, 4, "not allowed"},
		{head + "    match: {path: /a" + tail, 4, "'}'"},
		{head + "    match: {path: /u/{id}}" + tail, 4, "need quotes"},
		{head + "    host: *.example.com" + tail, 4, "need quotes"},
		{head + "    key: 'ip" + tail, 4, "never closed"},
		{head + "    key: *nowhere" + tail, 4, "unknown anchor"},
		{head + "    key: caf\xe9 noir" + tail, 4, "UTF-8"},
		{head + "    key: !ip" + tail, 4, "for a tag"},
		{head + "---\nrules: []", 5, "second document"},
		{strings.ReplaceAll(head+"   key: ip"+tail, "\n", "\r\n"), 4, "indentation"},
		{strings.ReplaceAll(head+"   key: ip"+tail, "\n", "\r"), 4, "indentation"},
		{"{\n\"a\": 1,\n\"b\": 2\n\"c\": 3\n}", 3, "','"},
		{"a: 1\nb: {<<: 1}", 2, "merges maps"},
		{"a: 1\nb: &b [*b]", 2, "nested more than"},
		{strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2), 1, "nested more than"},
		{strings.Repeat("[", 1<<20), 1, "depth"},
		{bomb, 18, "counting each use of an alias"},
		{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 200) + "]", 2, "aliases expand"},
		{strings.Repeat(" ", MaxSize+1), 1, "larger than 4 MiB"},
	} {
		_, err := Parse("f", []byte(c.src))
		if got := fmt.Sprint(err); !strings.HasPrefix(got, fmt.Sprintf("f:%d: ", c.line)) || !strings.Contains(got, c.want) {
			t.Errorf("%.80q: got %s, want line %d and %q", c.src, got, c.line, c.want)
		}
	}
}

func TestErrorsAreBounded(t *testing.T) {
	d := Decoder{File: "f"}
	for line := range 3 * maxErrors {
		d.FailAt(line+1, "bad")
	}
	problems, _ := errors.AsType[Errors](d.Err())
	if len(problems) != maxErrors+1 || problems[maxErrors].Message != "and 2000 more from here on" {
		t.Errorf("got %d problems, ending in %v", len(problems), problems[len(problems)-1])
	}
}

func TestNearest(t *testing.T) {
	known := []string{"limit", "name", "key", "ip", "timezone", "max_delay", "methods", "burst"}
	for name, want := range map[string]string{
		"limt": "limit", "LIMIT": "limit", "rate_limit": "limit", "nmae": "name", "time_zone": "timezone",
		"maxDelay": "max_delay", "method": "methods", "brust": "burst", "keys": "key", "upstream": "", "x": "", "tz": "",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
