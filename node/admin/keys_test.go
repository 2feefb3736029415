package admin

import (
	"strings"
	"testing"
)

func TestKeys(t *testing.T) {
	a := newReadyAPI(t)
	const bucket = `"rule": "api", "key": "alice"`
	for range 12 {
		a.node.Allow("api", "alice")
	}
	a.readOnly().call("POST /v1/keys/get", "{"+bucket+"}", 200, `"used":10,"remaining":0`)
	a.readOnly().call("POST /v1/keys/get", "{"+bucket+`, "plan": "pro"}`, 200, `"remaining":90`)
	a.readOnly().call("GET /v1/keys/top?rule=api&count=1", "", 200, `"key":"alice"`)
	a.call("POST /v1/keys/set", "{"+bucket+`, "used": 3}`, 200, `"remaining":7`)
	a.call("POST /v1/keys/reset", "{"+bucket+"}", 200, `"remaining":10`)

	a.call("POST /v1/keys/set", "{"+bucket+"}", 400, "used is missing")
	a.call("POST /v1/keys/set", "{"+bucket+`, "used": -1}`, 400)
	a.call("POST /v1/keys/get", `{"rule": "apj", "key": "alice"}`, 404, "apj")
	a.call("GET /v1/keys/top?rule=apj", "", 404, "apj")
	a.call("GET /v1/keys/top?count=0", "", 400, "from 1 to 1000")
	if strings.Contains(a.logged.String(), "alice") {
		t.Errorf("a key, which may be a credential, is in the log:\n%s", a.logged)
	}
}
