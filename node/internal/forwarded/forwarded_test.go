package forwarded

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/rules"
)

var (
	proxy   = netip.MustParseAddr("10.0.0.1")
	proxies = Trust([]netip.Prefix{netip.MustParsePrefix("::ffff:10.0.0.0/104"), netip.MustParsePrefix("fd00::1/8")})
)

func client(lines ...string) netip.Addr {
	var headers []rules.Field
	for _, line := range lines {
		headers = append(headers, rules.Field{Name: []byte("x-forwarded-for"), Value: []byte(line)})
	}
	return proxies.Client(proxy, headers)
}

func TestClient(t *testing.T) {
	for lines, want := range map[string]string{
		"":                                   "10.0.0.1",
		"192.0.2.1":                          "192.0.2.1",
		"192.0.2.9, 192.0.2.1, 10.1.1.1":     "192.0.2.1",
		"192.0.2.9\n192.0.2.1\nfd00::5":      "192.0.2.1",
		"192.0.2.9 ,192.0.2.1,, \t10.1.1.1,": "192.0.2.1",
		"10.2.2.2, 10.1.1.1":                 "10.2.2.2",
		"192.0.2.1:4711":                     "192.0.2.1",
		"::ffff:192.0.2.1":                   "192.0.2.1",
		"[2001:db8::1]:4711":                 "2001:db8::1",
		"2001:db8::1%eth0":                   "2001:db8::1",
		"192.0.2.9, unknown, 10.1.1.1":       "10.1.1.1",
		"192.0.2.9" + strings.Repeat(", 10.1.1.1", 1000): "10.1.1.1",
	} {
		if got := client(strings.Split(lines, "\n")...); got.String() != want {
			t.Errorf("%.50q: got %v, want %s", lines, got, want)
		}
	}
}

func FuzzClientCannotChooseItsAddress(f *testing.F) {
	f.Add("198.51.100.1, 10.0.0.2")
	f.Add(`[::1%", `)
	f.Fuzz(func(t *testing.T, sent string) {
		for _, got := range []netip.Addr{client(sent + ", 192.0.2.1"), client(sent, "192.0.2.1")} {
			if got.String() != "192.0.2.1" {
				t.Errorf("the client is %v", got)
			}
		}
		if got := client(sent); got != Plain(got) || !got.IsValid() {
			t.Errorf("the client is %v", got)
		}
	})
}
