package region

import (
	"strings"
	"testing"
	"time"
)

func TestCheck(t *testing.T) {
	for name, valid := range map[string]bool{
		"eu": true, "eu-west-1": true, "default": true, strings.Repeat("a", MaxName): true,
		"": false, "EU": false, "eu-": false, "-eu": false, "eu--west": false, "e u": false, "eu_west": false,
		strings.Repeat("a", MaxName+1): false,
	} {
		if err := Check(name); (err == nil) != valid {
			t.Errorf("Check(%q) = %v", name, err)
		}
	}
}

func TestClosest(t *testing.T) {
	overrides := []string{"eu-west", "eu", "us-east-1", ""}
	for served, want := range map[string]string{
		"eu": "eu", "eu-central-1": "eu", "eu-west-1": "eu-west", "us-east-1": "us-east-1",
		"europe": "", "us": "", "us-east-10": "", "": "",
	} {
		if got, ok := Closest(overrides, served); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %v; want %q", served, got, ok, want)
		}
	}
}

func TestLatencies(t *testing.T) {
	l := Latencies{"us": {"eu": 40, "ap": 75}, "ap": {"us": 80}, "eu-west": {"us": 35}}
	for _, c := range []struct {
		a, b string
		want time.Duration
	}{
		{"us", "eu", 40}, {"eu", "us", 40}, {"us", "ap", 75}, {"ap", "us", 80},
		{"eu-central-1", "us-east-1", 40}, {"eu-west-1", "us", 35}, {"us", "eu-west-1", 35},
		{"eu", "ap", 0}, {"us", "us", 0},
	} {
		if got := l.Between(c.a, c.b); got != c.want {
			t.Errorf("Between(%s, %s) = %d, want %d", c.a, c.b, got, c.want)
		}
	}
}
