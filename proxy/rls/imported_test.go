package rls

import (
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidegate/tidegate/rules/convert"
)

// Rules from `tidegate import envoy` match what envoyproxy/ratelimit does, by its src/config/config_impl.go.
func TestImportedRules(t *testing.T) {
	envoy, _ := convert.Lookup("envoy")
	imported, err := envoy.Import(convert.Input{Dir: ".", Names: []string{"edge.yaml"}, FS: fstest.MapFS{"edge.yaml": {Data: []byte(`
domain: edge
descriptors:
  - {key: ip, rate_limit: {unit: minute, requests_per_unit: 2}}
  - {key: ip, value: banned, rate_limit: {unit: minute, requests_per_unit: 0}}
  - {key: ip, value: office, rate_limit: {unlimited: true}}
  - {key: ip, value: "10.*", rate_limit: {unit: minute, requests_per_unit: 7}}
  - {key: trial, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 0}}
  - {key: report, rate_limit: {unit: week, requests_per_unit: 1}}
  - key: tenant
    rate_limit: {unit: hour, requests_per_unit: 5}
    descriptors:
      - {key: path, value: /search, rate_limit: {unit: hour, requests_per_unit: 3}}
  - key: generic_key
    value: shop
    rate_limit: {unit: hour, requests_per_unit: 8}
    descriptors:
      - {key: generic_key, value: login, rate_limit: {unit: hour, requests_per_unit: 4}}
      - {key: generic_key, rate_limit: {unit: hour, requests_per_unit: 6}}
  - {key: domain, rate_limit: {unit: hour, requests_per_unit: 9}}
`)}}})
	must(t, err)
	r := start(t, string(imported.Source))
	for _, step := range [][2]string{
		{"ip=a", "OK: OK 1/2"},
		{"ip=a", "OK: OK 0/2"},
		{"ip=a", "OVER_LIMIT: OVER_LIMIT 0/2"},
		{"ip=b", "OK: OK 1/2"},
		{"ip=banned", "OVER_LIMIT: OVER_LIMIT 0/0"},
		{"ip=office", "OK: OK"},
		{"ip=10.1", "OK: OK 6/7"},
		{"ip=10.2", "OK: OK 6/7"},
		{"trial=a", "OK: OK"},
		{"ip=a extra=1", "OK: OK"}, // a limit applies at its exact depth
		{"tenant=t", "OK: OK 4/5"},
		{"tenant=t path=/search", "OK: OK 2/3"},
		{"tenant=u path=/search", "OK: OK 2/3"},
		{"tenant=t path=/other", "OK: OK"},
		{"tenant=t path=/search extra=1", "OK: OK"},
		{"path=/search", "OK: OK"},
		{"path=/search tenant=t", "OK: OK"}, // and in its order
		{"extra=1 ip=a", "OK: OK"},
		{"generic_key=shop", "OK: OK 7/8"},
		{"generic_key=shop generic_key=login", "OK: OK 3/4"}, // a key may come again
		{"generic_key=shop generic_key=cart", "OK: OK 5/6"},
		{"generic_key=shop generic_key=shop", "OK: OK 5/6"},
		{"generic_key=login generic_key=shop", "OK: OK"},
		{"domain=a.example", "OK: OK 8/9"},
		{"domain=b.example", "OK: OK 8/9"},
		{"report=r", "OK: OK 0/1"},
	} {
		r.expect(step[1], in("edge", entries(step[0])))
	}
	r.expect("OK: OK", in("other", entries("ip=a")))
	r.expect("OK: OK 3/5, OK, OK 1/2", in("edge", entries("tenant=t"), entries("path=/search"), entries("ip=c")))

	r.passed.Store(int64(7*day - time.Second))
	r.expect("OVER_LIMIT: OVER_LIMIT 0/1", in("edge", entries("report=r")))
	r.passed.Store(int64(7 * day))
	r.expect("OK: OK 0/1", in("edge", entries("report=r")))
}

func TestExampleRules(t *testing.T) {
	rules, err := os.ReadFile("../../examples/gateways/envoy-rules.yaml")
	must(t, err)
	start(t, string(rules)).expect("OK: OK 9/10, OK 999/1000", in("edge", entries("remote_address=203.0.113.9"), entries("api_key=k")))
}
