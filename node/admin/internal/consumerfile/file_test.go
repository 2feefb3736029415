package consumerfile

import (
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

func hash(key string) store.KeyHash { return store.HashAPIKey([]byte(key)) }

func consumer(name, plan string, apiKeys ...string) store.Consumer {
	var keys []store.Key
	for _, k := range apiKeys {
		keys = append(keys, store.Key{Hash: hash(k)})
	}
	return store.Consumer{Name: name, Plan: plan}.WithKeys(keys...)
}

func read(text string) (*File, error) { return Read("f", []byte(text), new(store.Consumers), false) }

func wantConsumers(t *testing.T, text string, want ...store.Consumer) {
	t.Helper()
	f, err := read(text)
	if err != nil {
		t.Errorf("%q: %v", text, err)
	} else if got := slices.Collect(f.Consumers()); !slices.Equal(got, want) {
		t.Errorf("%q:\n got %#v\nwant %#v", text, got, want)
	}
}

// load gives the consumers that the store holds after importing a file.
func load(f *File) (*store.Consumers, error) {
	m := store.NewMachine()
	for op := range store.Import("s", f.Consumers(), false) {
		entry, err := store.NewCommand("", time.Now(), op).Encode()
		if err != nil {
			return nil, err
		}
		if result, err := m.Apply(m.State().Index+1, entry); err != nil || result.Err() != nil {
			return nil, errors.Join(err, result.Err())
		}
	}
	return m.State().Consumers, nil
}

func exports() []string {
	const plainCSV = "name,plan,key\nCafé,pro,k1\nglobex,,k2\n"
	const a, b = `{"name": "Café", "plan": "pro", "key": "k1"}`, `{"name": "globex", "plan": null, "keys": ["k2"]}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plainCSV, ",", "\t"))
	h1, h2 := hash("k1"), hash("k2")
	return []string{
		plainCSV,
		utf16,
		"\ufeff" + strings.ReplaceAll(plainCSV, "\n", "\r\n"),
		strings.ReplaceAll(plainCSV, "\n", "\r"),
		"sep=;\nCustomer\nExported today, by hand\n\nAPI Key;Tier;Customer Name;;\nk1;pro;Café;;\n;;;;\nk2;NULL;globex",
		"id, username, e-mail, plan, api_key\n1, \"Café\", a@example.com, pro , k1\n2, globex, , , k2\n",
		"name|plan|key\nCafé|pro|k1\n\ufeffName|Plan|Key\nglobex||k2\n",
		"name,key,plan\nCafé,k1,pro\nglobex,k2\n",
		"Name,key,description,Enabled,usagePlanIds\nCafé,k1,\"two\nlines\",TRUE,pro\nglobex,old,,FALSE,\nglobex,k2,,TRUE,\n",
		fmt.Sprintf("name,plan,sha256\nCafé,pro,%X\nglobex,,%s\n", h1, base64.StdEncoding.EncodeToString(h2[:])),
		fmt.Sprintf("name,plan,key,key_hash\nCafé,pro,sha256:%x,\nglobex,,k2,\\x%x\n", h1, h2),
		"[" + a + ",\n" + b + "]",
		a + "\r\n" + b + "\r\n",
		`{"next": null, "meta": {"data": []}, "data": [` + a + `]} {"data": [` + b + `], "next": null}`,
		`{"consumers": [{"username": "Café", "id": 7, "plan": {"name": "pro"}, "keyauth_credentials": [{"id": "x", "key": "k1"}]},
			{"username": "globex", "credentials": [{"consumerKey": "old", "status": "revoked"}, {"consumerKey": "k2"}]}]}`,
	}
}

func TestExportsReadAlike(t *testing.T) {
	for _, text := range exports() {
		wantConsumers(t, text, consumer("Café", "pro", "k1"), consumer("globex", "", "k2"))
	}
}

func TestTerms(t *testing.T) {
	api, _ := rules.ParseLimit("100/minute")
	want := consumer("12345678901234567890", "", "k1", "k2").WithLimits(map[string]rules.Limit{"api": api, "Search": {Unlimited: true}})
	want.Anchor = time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"name,keys,anchor,limits\n12345678901234567890,k1 k2,2027-01-31,api=100/minute; Search=unlimited",
		"name;keys;billing date;limit:api;Limit.Search\n12345678901234567890;{k1,k2};31.01.2027;100 per minute;unlimited",
		"name,key,anchor,limit\n12345678901234567890,k1,2027-01-31T23:30:00-05:00,api=100/m\n12345678901234567890,k2,,Search=unlimited",
		`name,keys,anchor,limits` + "\n" + `12345678901234567890,"[""k1"",""k2""]",31 Jan 2027,"{""api"": ""100/m"", ""Search"": ""unlimited""}"`,
		`{"id": 12345678901234567890, "keys": ["k1", "k2"], "billing_cycle_anchor": 1801400000, "limits": {"api": "100/m", "Search": "unlimited"}}`,
	} {
		wantConsumers(t, text, want)
	}
}

func TestKeysThatAreOffStayOff(t *testing.T) {
	expiring := store.Consumer{Name: "d"}.WithKeys(store.Key{Hash: hash("k4"), Expires: time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)})
	wantConsumers(t, "name,key,status,revoked_at,expires\na,k1,Suspended,,\nb,k2,active,2026-05-01 10:00:00+00,\nc,NULL,,,\nd,k4,,,2027-02-01",
		store.Consumer{Name: "a", Revoked: true}, store.Consumer{Name: "b", Revoked: true}, consumer("c", ""), expiring)
}

func TestEveryErrorComesAtOnceWithItsLine(t *testing.T) {
	for text, want := range map[string][]string{
		"":                       {"1: there are no consumers"},
		"name,key\n":             {"1: there are no consumers"},
		"acme,pro,SECRET\n":      {"1: this is neither JSON nor CSV with a header"},
		"PK\x03\x04":             {"1: this is a workbook"},
		"\nname,Plan,plan\na,b,": {`2: "plan" is there twice`},
		"name\n" + strings.Repeat(",", maxRowSize+1): {"2: the line is longer"},
		"Title\nname,plan,key,hash,anchor,limits,active\n" +
			"a,pro,SECRET,,,,\n" +
			",pro,,,,,\n" +
			"b,pro,SECRET,,,,\n" +
			"a,free,,,,,\n" +
			"c,,SECRET***,SECRET,01/02/2027,100/s,maybe\n" +
			"d,,1.23E+15,,,api=fast,\n" +
			"e,,SECRET;2,,,,\n" +
			"caf\xe9,,,,,,\n" +
			"f,,,,,,,extra\n" +
			"Total: 9\n" +
			"g,\"pro\n": {
			"4: the name is empty", `5: "b" has the same key as "a" on line 3`, `6: "a" is on line 3 too`,
			"7: key: the key is masked", "7: hash: a key's hash must be", "7: anchor: ", "7: limits: ", "7: active: ",
			"8: key: a spreadsheet has rounded", `8: limits: the limit under "api"`, "9: key: the key has a space",
			`10: the name "caf\xe9" is not UTF-8`, "11: the header has 7 cells and this row has 8", "12: the header has 7", "13: extraneous or missing",
		},
		"[\n{\"name\": \"a\"},\n\n{\"plan\": \"pro\"},\n\"b\",\n{\"name\": \"c\",\n \"plan\": [1, 2]},\n{\"name\": \"d\", \"keys\": [{}]},\n{\"name\" 1}]": {
			`4: there is no "name"`, "5: a consumer is an object", "6: plan: this must be a single", "8: keys: a key's object", "9: the JSON that starts here",
		},
		"[{\"name\": \"a\"},\n{\"name\": \"b\"}": {"2: the JSON that starts here is not valid: the file ends"},
	} {
		_, err := read(text)
		got, _ := errors.AsType[rules.Errors](err)
		if !slices.EqualFunc(got, want, func(p rules.Problem, start string) bool { return strings.HasPrefix(p.String(), "f:"+start) }) ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.60q gave:\n%v\nwant:\n%s", text, err, strings.Join(want, "\n"))
		}
	}
}

func TestErrorsAreBounded(t *testing.T) {
	for _, text := range []string{"name,plan\n" + strings.Repeat(",pro\n", 5000), "[" + strings.Repeat("1,", 5000) + "1]"} {
		_, err := read(text)
		if got, _ := errors.AsType[rules.Errors](err); len(got) != maxErrors+1 || !strings.Contains(got[maxErrors].Message, "more errors") {
			t.Errorf("%d errors", len(got))
		}
	}
}

func TestAgainstLiveConsumers(t *testing.T) {
	before, _ := read("name,key,revoked\nacme,k1,\nleaky,,yes\nglobex,k3,")
	live, err := load(before)
	if err != nil {
		t.Fatal(err)
	}
	renamed := []byte("name,key\nacme-inc,k1")
	if _, err := Read("f", renamed, live, false); err == nil || !strings.Contains(err.Error(), `f:2: a key of "acme-inc" already belongs to "acme"`) {
		t.Errorf("taking another's key: %v", err)
	}
	if _, err := Read("f", renamed, live, true); err != nil {
		t.Errorf("taking the key of a consumer that goes: %v", err)
	}

	f, err := Read("f", []byte("name,key,secret\nacme,\nleaky,k2\nglobex,k4\nnew,\nnew,"), live, false)
	want := []string{"have no key until it is rotated: 1, the first on line 5", "revoked consumers", "lose a key", "repeat a name", `ignored: "secret"`}
	if err != nil || f.Added != 1 || f.Updated != 3 || f.Keys != 2 || !slices.EqualFunc(f.Warnings, want, strings.Contains) {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestAnyNameSurvivesCSV(t *testing.T) {
	anyName := rapid.StringMatching(`[\pL\d"',;|=][\pL\d"',;| ]{0,8}\d`)
	rapid.Check(t, func(rt *rapid.T) {
		var text strings.Builder
		var want []store.Consumer
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(separators)).Draw(rt, "separator"), rapid.Bool().Draw(rt, "crlf")
		w.Write([]string{"name", "plan", "key"})
		for i, name := range rapid.SliceOfNDistinct(anyName, 1, 5, rapid.ID).Draw(rt, "names") {
			w.Write([]string{name, "", fmt.Sprint("k", i)})
			want = append(want, consumer(name, "", fmt.Sprint("k", i)))
		}
		w.Flush()
		if f, err := read(text.String()); err != nil || !slices.Equal(slices.Collect(f.Consumers()), want) {
			rt.Fatalf("%q gave %+v, %v", text.String(), f, err)
		}
	})
}

// What Read accepts, the store must take: its refusal would come without a line.
func FuzzRead(f *testing.F) {
	for _, text := range exports() {
		f.Add(text)
	}
	f.Add("name,keys,anchor,limits,expires\na,k1 k2,2027-01-31,api=100/minute,2027-02-01")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := read(text)
		if err != nil {
			if faults, _ := errors.AsType[rules.Errors](err); len(faults) == 0 || faults[0].Line < 1 {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		if stored, err := load(file); err != nil || stored.Len() != file.Added {
			t.Fatalf("the store did not take %d consumers: %v", file.Added, err)
		}
	})
}

func BenchmarkReadMillion(b *testing.B) {
	for name, form := range map[string][2]string{
		"csv":  {"name,plan,key\n", "customer-%d,pro,key-%[1]032d\n"},
		"json": {"", `{"name": "customer-%d", "plan": "pro", "key": "key-%[1]032d"}` + "\n"},
	} {
		b.Run(name, func(b *testing.B) {
			text := []byte(form[0])
			for i := range 1_000_000 {
				text = fmt.Appendf(text, form[1], i)
			}
			for b.Loop() {
				if _, err := Read("f", text, new(store.Consumers), false); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
