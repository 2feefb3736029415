package admin

import (
	"testing"
	"time"
)

func TestBlocks(t *testing.T) {
	a := newReadyAPI(t)
	a.call("GET /v1/blocks", "", 200, `{"blocks":[]}`)
	a.call("POST /v1/consumers/import", "name,key\n1.5,k1\nacme,k2", 200)
	for target, want := range map[string]string{
		"192.0.2.77/24":    `"network":"192.0.2.0/24"`,
		"::ffff:192.0.2.9": `"network":"192.0.2.9/32"`,
		" 2001:DB8::1 ":    `"network":"2001:db8::1/128"`,
		"1.5":              `"consumer":"1.5"`,
		"auth0|7":          "no consumer",
	} {
		a.call("POST /v1/blocks", `{"target": "`+target+`", "for": "2d", "reason": "why"}`, 200, want)
	}
	for _, target := range []string{"", "192.0.2.0/33", "192.0.2", "192.0.2.*", "192.0.2.1:80", "192.0.2.1-192.0.2.9", "2001:db8::g", "k2"} {
		a.call("POST /v1/blocks", `{"target": "`+target+`", "for": "1h"}`, 400)
	}
	for _, span := range []string{"", "0", "-1h", "1", "1.5d", "99999d", "ever"} {
		a.call("POST /v1/blocks", `{"target": "acme", "for": "`+span+`"}`, 400, "length of time")
	}

	a.call("DELETE /v1/blocks?target=192.0.2.9", "", 200, "another block keeps 192.0.2.9 out")
	a.call("DELETE /v1/blocks?target=192.0.2.9", "", 404)
	blocks := decode[BlockList](t, a.readOnly().call("GET /v1/blocks", "", 200)).Blocks
	if len(blocks) != 4 || blocks[0].Until.Sub(a.node.Now()).Round(time.Second) != 48*time.Hour || blocks[0].Reason != "why" {
		t.Errorf("blocks = %+v", blocks)
	}
}
