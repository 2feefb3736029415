package convert_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tidegate/tidegate/rules/convert"
)

// samples returns the files of a gateway's cases.
func samples(t testing.TB, g convert.Gateway) (texts []string) {
	_, files := readCases(t, g)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		texts = append(texts, string(files[name].Data))
	}
	return texts
}

func TestHowAFileWasSavedMakesNoDifference(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	ways := map[string]func(string) string{
		"CRLF":            crlf,
		"BOM":             func(text string) string { return "\ufeff" + text },
		"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return encoded
		},
	}
	for _, g := range convert.Gateways() {
		for _, text := range samples(t, g) {
			want, err := importText(g, text)
			if err != nil {
				continue
			}
			for way, save := range ways {
				if got, err := importText(g, save(text)); err != nil || !bytes.Equal(got.Source, want.Source) {
					t.Errorf("%s: another result (error: %v) for:\n%s", way, err, text)
				}
			}
		}
	}
}

func TestAnEmptyRowOfAListMakesNoDifference(t *testing.T) {
	const file = "services:\n%s- name: s\n  routes:\n  %[1]s  - paths: [/a]\n  plugins:\n  %[1]s  - {name: rate-limiting, config: {minute: 5}}\n"
	g := gateway(t, "kong")
	want, err := importText(g, fmt.Sprintf(file, "#\n"))
	if err != nil || want.Rules != 1 {
		t.Fatalf("the clean file gives %+v, %v", want, err)
	}
	if got, err := importText(g, fmt.Sprintf(file, "-\n")); err != nil || !bytes.Equal(got.Source, want.Source) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// repeat writes a format n times, with the numbers from 0 for its %[1]d.
func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const nginxZone = "limit_req_zone $binary_remote_addr zone=z:1m rate=1r/s;\n"

func TestInputPastALimitIsRefused(t *testing.T) {
	for _, c := range []struct{ gateway, text, want string }{
		{"nginx", strings.Repeat(" ", 4<<20+1), "larger than 4 MiB"},
		{"nginx", "PK\x03\x04\x00", "not a text file"},
		{"nginx", strings.Repeat("location / {", 1000), "nest deeper than 32"},
		{"nginx", repeat(1001, "server { listen %d; }"), "more than 1000 servers"},
		{"nginx", nginxZone + "limit_req zone=z;" + repeat(5001, "location = /%d {}"), "more than 5000 locations"},
		{"apigee", strings.Repeat("<a>", 1000), "nest deeper than 32"},
		{"apigee", `<!DOCTYPE a [<!ENTITY e "x">]><Quota>&e;</Quota>`, "entity &e;"},
		{"apigee", strings.Repeat("<Flow/>", 2001), "more than 2000 flows"},
		{"azure", strings.Repeat("<quota/>", 501), "more than 500"},
		{"kong", strings.Repeat("[", 1000) + strings.Repeat("]", 1000), "32"},
		{"kong", "plugins:\n" + repeat(2001, "- {name: rate-limiting, consumer: c%d}\n"), "2000 plugins"},
		{"aws", "items:\n" + repeat(1001, "- {name: p%d, quota: {limit: 1}}\n"), "more than 1000"},
		{"envoy", "descriptors:\n" + repeat(5001, "- {key: k%d}\n"), "more than 5000 descriptors"},
	} {
		if _, err := importText(gateway(t, c.gateway), c.text); !strings.Contains(fmt.Sprint(err), c.want) || !strings.HasPrefix(err.Error(), "in:") {
			t.Errorf("%s: got %v, want the file's name and %q", c.gateway, err, c.want)
		}
	}
}

func TestIncludesCannotMultiplyWithoutBound(t *testing.T) {
	files := fstest.MapFS{"20": {}}
	for i := range 20 {
		files[fmt.Sprint(i)] = &fstest.MapFile{Data: fmt.Appendf(nil, "include %d; include %[1]d;", i+1)}
	}
	_, err := gateway(t, "nginx").Import(convert.Input{FS: files, Names: []string{"0"}})
	if !strings.Contains(fmt.Sprint(err), "more than 10000 files") {
		t.Errorf("got %v", err)
	}
}

func TestTextOfTheOriginalStaysText(t *testing.T) {
	const body = "a\"b'c\nrules: [] # \x1b[31m"
	result, err := importText(gateway(t, "nginx"), nginxZone+`limit_req zone=z "x\n  - name: injected`+"\x1b"+`";
		error_page 503 @e; location @e { return 503 "a\"b'c\nrules: [] # `+"\x1b"+`[31m"; }`)
	if err != nil {
		t.Fatal(err)
	}
	if set := checkResult(t, result); len(set.Rules) != 1 || set.Rules[0].Policy("", "").Response.Body != body {
		t.Errorf("want one rule with the body %q:\n%s", body, result.Source)
	}
	if strings.Contains(fmt.Sprint(string(result.Source), result.Findings), "\x1b") {
		t.Errorf("an escape character got through: %q", result.Source)
	}
}

// large makes a configuration with n limits.
var large = map[string]func(n int) string{
	"nginx": func(n int) string {
		return nginxZone + "server { limit_req zone=z;\n" + repeat(n, "location /api/r%[1]d/ { limit_req zone=z burst=1%[1]d nodelay; }\n") + "}"
	},
	"kong": func(n int) string {
		return "plugins: [{name: rate-limiting, config: {minute: 5}}]\nconsumers:\n" +
			repeat(n/2, "- {username: c%d, plugins: [{name: rate-limiting, config: {minute: 7}}]}\n") + "services:\n" +
			repeat(n/2, "- {name: s%[1]d, routes: [{paths: [/r%[1]d/]}], plugins: [{name: rate-limiting, config: {minute: 9}}]}\n")
	},
	"apigee": func(n int) string {
		return repeat(n, `<SpikeArrest name="p%d"><Rate>5ps</Rate></SpikeArrest>`) + "<ProxyEndpoint><Flows>" +
			repeat(n, `<Flow><Condition>proxy.pathsuffix = "/r%[1]d"</Condition><Request><Step><Name>p%[1]d</Name></Step></Request></Flow>`) +
			"</Flows></ProxyEndpoint>"
	},
	"aws": func(n int) string {
		return "items:\n" + repeat(n, "- {name: p%d, throttle: {rateLimit: 5, burstLimit: 9}}\n")
	},
	"azure": func(n int) string {
		return "<choose>" + repeat(n/2, `<when condition="@(context.Request.Url.Path == "/r%d")"><rate-limit-by-key calls="5" renewal-period="1" counter-key="k" /></when>`) + "</choose>"
	},
	"envoy": func(n int) string {
		return "domain: d\ndescriptors:\n" + repeat(n, "- {key: k, value: v%d, rate_limit: {unit: hour, requests_per_unit: 5}}\n")
	},
}

func BenchmarkImport(b *testing.B) {
	for _, g := range convert.Gateways() {
		for _, n := range []int{50, 500} {
			text := large[g.Name](n)
			b.Run(fmt.Sprint(g.Name, "/", n), func(b *testing.B) {
				for b.Loop() {
					if result, err := importText(g, text); err != nil || result.Rules < n/2 {
						b.Fatalf("too few rules (error: %v)", err)
					}
				}
			})
		}
	}
}

func FuzzNginx(f *testing.F)  { fuzz(f, "nginx") }
func FuzzKong(f *testing.F)   { fuzz(f, "kong") }
func FuzzApigee(f *testing.F) { fuzz(f, "apigee") }
func FuzzAWS(f *testing.F)    { fuzz(f, "aws") }
func FuzzAzure(f *testing.F)  { fuzz(f, "azure") }
func FuzzEnvoy(f *testing.F)  { fuzz(f, "envoy") }

// fuzz checks that any input gives rules that parse, or an error about the input.
func fuzz(f *testing.F, name string) {
	g := gateway(f, name)
	for _, text := range samples(f, g) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		result, err := importText(g, text)
		if err == nil {
			checkResult(t, result)
		} else if strings.HasPrefix(err.Error(), "the imported rules") {
			t.Fatal(err)
		}
	})
}
