package settings

import (
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

type sample struct {
	Name, Admin, DataDir string
	Trusted              []netip.Prefix
	MaxKeys              int
	Shadow               bool
	Delay                time.Duration
}

func (s *sample) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Var(Value(&s.Name, "", Text), "name", "")
	flags.Var(Value(&s.Admin, "", Address), "admin", "")
	flags.Var(Path(&s.DataDir, ""), "data-dir", "")
	flags.Var(List(&s.Trusted, "", Network), "trusted-proxies", "")
	flags.Var(Value(&s.MaxKeys, "", Count), "max-keys", "")
	flags.BoolVar(&s.Shadow, "shadow", false, "")
	flags.DurationVar(&s.Delay, "delay", 0, "")
	flags.String(FileFlag, "", "")
	return flags
}

// resolve fills a sample from its three sources. The file is etc/t.yaml in the working directory.
func resolve(t *testing.T, file string, args ...string) (s sample, flags *pflag.FlagSet, err error) {
	t.Chdir(t.TempDir())
	os.Mkdir("etc", 0o700)
	os.WriteFile("etc/t.yaml", []byte(file), 0o600)
	flags = s.flags()
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	if err := FromEnvironment(flags); err != nil {
		return s, flags, err
	}
	f, err := ReadFile("etc/t.yaml", flags, "routes")
	if err == nil {
		err = f.Apply()
	}
	return s, flags, err
}

func networks(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("TIDEGATE_NAME", "variable")
	t.Setenv("TIDEGATE_TRUSTED_PROXIES", "10.0.0.0/8, ::1")
	t.Setenv("TIDEGATE_MAX_KEYS", "")
	got, flags, err := resolve(t, "name: file\ntrusted_proxies: [192.0.2.0/24]\nmax_keys: 7\n", "--name", "flag")
	if want := (sample{Name: "flag", Trusted: networks("10.0.0.0/8", "::1/128"), MaxKeys: 7}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for flag, want := range map[string]string{"name": "--name", "trusted-proxies": "TIDEGATE_TRUSTED_PROXIES", "max-keys": "etc/t.yaml:3: max_keys"} {
		if got := Origin(flags, flag); got != want {
			t.Errorf("the origin of %s is %q, want %q", flag, got, want)
		}
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	for file, want := range map[string]sample{
		"":                                   {},
		"# nothing yet\n":                    {},
		"name:\nadmin: ~\n":                  {},
		"routes: [{anything: 1}]":            {},
		"\ufeffname: 007\r\nshadow: Yes\r\n": {Name: "007", Shadow: true},
		`{"admin": ":1", "max_keys": 1000}`:  {Admin: ":1", MaxKeys: 1000},
		"max-keys: 1_000\ndelay: 5s":         {MaxKeys: 1000, Delay: 5 * time.Second},
		"data_dir: state":                    {DataDir: filepath.Join("etc", "state")},
		"data_dir: /var/lib/t":               {DataDir: "/var/lib/t"},
		"data_dir: '-'":                      {DataDir: "-"},
		"trusted_proxies: 10.1.2.3/8":        {Trusted: networks("10.0.0.0/8")},
		"trusted_proxies:\n- ::ffff:1.2.3.4": {Trusted: networks("1.2.3.4/32")},
	} {
		if got, _, err := resolve(t, file); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v; want %+v", file, got, err, want)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for file, want := range map[string]string{
		"name: a\ndatadir: b":                 `t.yaml:2: unknown setting "datadir"; did you mean "data_dir"?`,
		"rotes: []":                           `t.yaml:1: unknown setting "rotes"; did you mean "routes"?`,
		"config: other.yaml":                  `t.yaml:1: unknown setting "config"`,
		"data_dir: a\ndata-dir: b":            "t.yaml:2: data-dir is already set on line 1",
		"name: [a, b]":                        "t.yaml:1: name: expected a single value, found a list",
		"trusted_proxies: [[a]]":              "t.yaml:1: trusted_proxies: expected a value or a list of values",
		"\nadmin: 7070":                       `t.yaml:2: admin: invalid value "7070": want host:port`,
		"admin: ':70700'":                     "want host:port",
		"trusted_proxies: [10.0.0.1, x]":      "x is no address or network",
		"delay: 5":                            "want a duration with its unit",
		"shadow: maybe\nmax_keys: -1":         "want true or false\netc/t.yaml:2: max_keys",
		"- name":                              "t.yaml:1: expected settings",
		"name: 'a":                            "t.yaml:1:",
		strings.Repeat("#", MaxFileSize+1):    "larger than 1 MiB",
		"name: " + strings.Repeat("[", 50000): "t.yaml:1:",
	} {
		if _, _, err := resolve(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", file, err, want)
		}
	}

	t.Setenv("TIDEGATE_MAX_KEYS", "many")
	if _, _, err := resolve(t, ""); err == nil || !strings.HasPrefix(err.Error(), `TIDEGATE_MAX_KEYS: invalid value "many"`) {
		t.Errorf("a bad variable gave %v", err)
	}
}

func TestSlips(t *testing.T) {
	for _, name := range []string{"DATADIR", "DATA_DIR", "TOKEN", "PORT", "ADMIN_SERVICE_HOST", "SOMETHING_ELSE"} {
		t.Setenv(prefix+name, "x")
	}
	got := Slips(new(sample).flags(), "TIDEGATE_TOKEN")
	if want := []string{"TIDEGATE_DATADIR is no setting; did you mean TIDEGATE_DATA_DIR?"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzFile(f *testing.F) {
	f.Add("name: a\ntrusted_proxies: [10.0.0.1]\nshadow: on\nroutes: []\n")
	path := filepath.Join(f.TempDir(), "t.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		os.WriteFile(path, []byte(text), 0o600)
		file, err := ReadFile(path, new(sample).flags(), "routes")
		if err == nil {
			err = file.Apply()
		}
		if err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
