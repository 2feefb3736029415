package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", doc) != nil {
		t.Fatal("the schema is not JSON:", err)
	}
	return compiler.MustCompile("schema.json")
}

func TestSchemaJudgesAsTheParserDoes(t *testing.T) {
	schema := compileSchema(t)
	validate := func(src string) error {
		var doc any
		if err := yaml.Unmarshal([]byte(src), &doc); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(doc)
	}
	valid := append(samples(t), tiers)
	for _, l := range layouts {
		valid = append(valid, l.source(1))
	}
	for _, src := range valid {
		expect(t, src, validate(src), nil)
	}
	for src := range malformed {
		if validate(src) == nil {
			t.Errorf("the schema accepts %q", src)
		}
	}
}

// The parser lists what it knows when it meets a name that is near none of it.
func TestSchemaAndManualNameWhatTheParserKnows(t *testing.T) {
	manual, listed := read(t, "../docs/rules.md"), regexp.MustCompile(`"zzzzzz"; use one of (.*)`)
	compare := func(src string, inSchema []string) {
		_, err := Parse("r.yaml", []byte(src))
		known := listed.FindStringSubmatch(fmt.Sprint(err))
		if known == nil {
			t.Fatalf("%s: the parser lists nothing: %v", src, err)
		}
		expect(t, src, strings.Join(slices.Sorted(slices.Values(inSchema)), ", "), known[1])
		for _, name := range inSchema {
			if !strings.Contains(manual, name) {
				t.Errorf("the manual does not mention %s", name)
			}
		}
	}
	var walk func(s *jsonschema.Schema, place string)
	walk = func(s *jsonschema.Schema, place string) {
		within := func(text string) string { return strings.Replace(place, "@", text, 1) }
		if s.Properties != nil {
			compare(within("{zzzzzz: 1}"), slices.Collect(maps.Keys(s.Properties)))
		}
		if s.Enum != nil {
			compare(within("zzzzzz"), strings.Fields(strings.Trim(fmt.Sprint(s.Enum.Values), "[]")))
		}
		for name, property := range s.Properties {
			walk(property, within("{"+name+": @}"))
		}
		if values, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
			walk(values, within("{x: @}"))
		}
		if s.Items2020 != nil {
			walk(s.Items2020, within("[@]"))
		}
		for _, same := range append(s.AnyOf, s.Ref) {
			if same != nil {
				walk(same, place)
			}
		}
	}
	walk(compileSchema(t), "@")
}
