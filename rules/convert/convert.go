// Package convert turns the rate limits of other gateways into a tidegate rules file.
package convert

import (
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/apigee"
	"github.com/tidegate/tidegate/rules/convert/internal/aws"
	"github.com/tidegate/tidegate/rules/convert/internal/azure"
	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/envoy"
	"github.com/tidegate/tidegate/rules/convert/internal/kong"
	"github.com/tidegate/tidegate/rules/convert/internal/nginx"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// A Gateway is a system whose limits can be imported.
type Gateway struct {
	Name  string // on the command line
	Title string

	patterns []string // of its files in a folder
	counted  string   // how far its counts reached, if less far than tidegate's
	read     func(*draft.Draft, []source.File, *source.Reader) error
}

// Gateways returns the systems that can be imported.
func Gateways() []Gateway {
	yaml := []string{"*.yaml", "*.yml", "*.json"}
	xml := []string{"*.xml", "*/*.xml", "apiproxy/*/*.xml"}
	return []Gateway{
		{"nginx", "nginx", []string{"*.conf"}, "nginx counted per instance", nginx.Import},
		{"kong", "Kong", yaml, "Kong's local policy counted per node", standalone(kong.Import)},
		{"apigee", "Apigee", xml, "Apigee counted per message processor, except for distributed quotas", standalone(apigee.Import)},
		{"aws", "AWS API Gateway", yaml, "AWS counted per region", standalone(aws.Import)},
		{"azure", "Azure API Management", xml, "Azure counted rates per gateway", standalone(azure.Import)},
		{"envoy", "envoyproxy/ratelimit", yaml, "envoyproxy/ratelimit counted per Redis", standalone(envoy.Import)},
	}
}

// standalone adapts an importer whose files include no others.
func standalone(read func(*draft.Draft, []source.File) error) func(*draft.Draft, []source.File, *source.Reader) error {
	return func(d *draft.Draft, files []source.File, _ *source.Reader) error { return read(d, files) }
}

// Lookup finds a gateway by its name, in any case.
func Lookup(name string) (Gateway, bool) {
	for _, g := range Gateways() {
		if strings.EqualFold(g.Name, name) {
			return g, true
		}
	}
	return Gateway{}, false
}

// A Result is an imported configuration.
type Result struct {
	Source   []byte // a rules file that rules.Parse accepts, with the findings in its comments
	Rules    int
	Findings []Finding // in order of file and line
}

// A Finding is something to know about a line of the original.
type Finding struct {
	File    string
	Line    int
	Message string

	// Gap marks something that the rules do not do as the original did. The other findings are
	// assumptions, and differences that are of no consequence on one node.
	Gap bool
}

func (f Finding) String() string {
	return draft.Finding{Pos: source.Pos{File: f.File, Line: f.Line}, Message: f.Message, Gap: f.Gap}.String()
}

// Gaps counts the findings that are gaps.
func (r *Result) Gaps() (n int) {
	for _, f := range r.Findings {
		if f.Gap {
			n++
		}
	}
	return n
}

// An Input is the files that together make one configuration.
type Input struct {
	FS  fs.FS
	Dir string // where relative names start; absolute ones, also in an include, start at the root of FS

	// Names are separated by slashes. A folder stands for the gateway's files in it, and "-" for Stdin.
	Names []string
	Stdin io.Reader
}

// Import converts a configuration.
func (g Gateway) Import(in Input) (*Result, error) {
	reader := &source.Reader{FS: in.FS, Dir: in.Dir, Stdin: in.Stdin}
	files, err := reader.ReadAll(in.Names, g.patterns)
	if err != nil {
		return nil, err
	}
	d := &draft.Draft{}
	if err := g.read(d, files, reader); err != nil {
		return nil, err
	}
	if d.Len() == 0 && len(d.Findings()) == 0 {
		return nil, fmt.Errorf("%s: found no rate limit of %s", strings.Join(in.Names, ", "), g.Title)
	}
	text, err := d.Finish(fmt.Sprintf("Imported from %s by tidegate import. These limits hold for the whole fleet, while %s: "+
		"if you ran several, raise the limits or give the rules a narrower scope.", g.Title, g.counted))
	if err != nil {
		return nil, err
	}
	result := &Result{Source: text, Rules: d.Len()}
	for _, f := range d.Findings() {
		result.Findings = append(result.Findings, Finding{f.File, f.Line, f.Message, f.Gap})
	}
	return result, nil
}
