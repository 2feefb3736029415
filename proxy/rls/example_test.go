//go:build external

package rls

import (
	"os"
	"testing"

	bootstrappb "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"github.com/goccy/go-yaml"
	"google.golang.org/protobuf/encoding/protojson"
)

func example(t *testing.T, name string) []byte {
	text, err := os.ReadFile("../../examples/gateways/" + name)
	must(t, err)
	return text
}

// Envoy's whole API is slow to compile, which keeps this out of the ordinary tests.
func TestExternalEnvoyExample(t *testing.T) {
	config, err := yaml.YAMLToJSON(example(t, "envoy.yaml"))
	must(t, err)
	var bootstrap bootstrappb.Bootstrap
	must(t, protojson.Unmarshal(config, &bootstrap))
	must(t, bootstrap.ValidateAll())

	r := start(t, string(example(t, "envoy-rules.yaml")))
	r.expect("OK: OK 9/10, OK 999/1000", in("edge", entries("remote_address=203.0.113.9"), entries("api_key=k")))
}
