package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestDoorsOffLoopbackNeedAGuard(t *testing.T) {
	const token, unguarded = "sixteen-letters!", "is reachable from other machines"
	for _, tc := range []struct{ args, token, want string }{
		{"--DOOR 127.0.0.1:1", "", "<nil>"},
		{"--DOOR [::1]:1", "", "<nil>"},
		{"--DOOR localhost:1", "", "<nil>"},
		{"--DOOR :1", "", unguarded},
		{"--DOOR 0.0.0.0:1", " ", unguarded},
		{"--DOOR edge.example:1 --DOOR-tls-cert c --DOOR-tls-key k", "", unguarded},
		{"--DOOR :1", token, "<nil>"},
		{"--DOOR :1", token[1:], "16 characters"},
		{"--DOOR :1 --DOOR-allow 10.0.0.0/8", "", "<nil>"},
		{"--DOOR :1 --DOOR-client-ca a --DOOR-tls-cert c --DOOR-tls-key k", "", "<nil>"},
		{"--DOOR :1 --DOOR-client-ca a", "", "-tls-cert"},
		{"--DOOR :1 --DOOR-tls-cert c", token, "go together"},
	} {
		t.Setenv(checkTokenVariable, tc.token)
		t.Setenv(grpcTokenVariable, tc.token)
		for _, door := range []string{"check", "grpc"} {
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			o := NewOptions(flags)
			if err := flags.Parse(strings.Fields("--data-dir unused " + strings.ReplaceAll(tc.args, "DOOR", door))); err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(o.Resolve()); !strings.Contains(got, tc.want) {
				t.Errorf("%s, %+v: %s", door, tc, got)
			}
		}
	}
}
