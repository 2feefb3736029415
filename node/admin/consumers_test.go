package admin

import (
	"fmt"
	"strings"
	"testing"
)

func TestLifeOfAConsumer(t *testing.T) {
	a := newReadyAPI(t)
	const name, path = "acme/eu 1", "/v1/consumers/acme%2Feu%201"
	newKey := func(request, body string) string { return decode[ConsumerChange](t, a.call(request, body, 200)).Key }
	standing := func(texts ...string) {
		a.call("POST /v1/keys/get", `{"rule": "api", "key": "`+name+`"}`, 200, texts...)
	}

	first := newKey("POST /v1/consumers", `{"name": "`+name+`", "anchor": "2027-01-31"}`)
	a.wantHolder(first, name)
	a.call("POST /v1/consumers", `{"name": "`+name+`"}`, 409, "exists already")
	a.call("POST /v1/keys/set", `{"rule": "api", "key": "`+name+`", "used": 4}`, 200, `"remaining":6`)

	a.call("PATCH "+path, `{"plan": "pro"}`, 200, `"plan":"pro","anchor":"2027-01-31"`)
	standing(`"used":4,"remaining":96`)
	a.call("PATCH "+path, `{"limits": {"api": "500/hour", "apj": "1/s"}}`, 200, `no rule \"apj\"`)
	standing(`"remaining":496`)
	a.call("PATCH "+path, `{"plan": "Pro", "anchor": "", "limits": {"api": "", "apj": ""}}`, 200, `"plan":"Pro","key_count":1`, "letter case")
	standing(`"remaining":6`)

	second := newKey("POST "+path+"/rotate", `{"grace": "1d"}`)
	a.wantHolder(first, name)
	a.readOnly().call("GET "+path, "", 200, `"key_count":2`)
	third := newKey("POST "+path+"/rotate", "")
	a.wantHolder(second, "")
	a.wantHolder(third, name)
	a.call("POST "+path+"/revoke", "", 200, `"revoked":true`)
	a.wantHolder(third, "")
	a.call("DELETE "+path, "", 200, name)
	a.call("GET "+path, "", 404)
	a.call("POST "+path+"/rotate", "", 404)

	if log := a.logged.String(); strings.Contains(log, "tg_") || !strings.Contains(log, `msg="consumer revoked" consumer="acme/eu 1" by=192.0.2.1`) {
		t.Errorf("the log shows a key, or lacks a change:\n%s", log)
	}
}

func TestBadTerms(t *testing.T) {
	a := newReadyAPI(t)
	for body, says := range map[string]string{
		`{}`:                                       "name is empty",
		`{"name": "a\r\nX-Plan: gold"}`:            "control character",
		`{"name": "a", "anchor": "01/02/2027"}`:    "YYYY-MM-DD",
		`{"name": "a", "limits": {"api": "fast"}}`: `under \"api\"`,
	} {
		a.call("POST /v1/consumers", body, 400, says)
	}
	a.call("POST /v1/consumers/import", "name,plan\na,pro.\nb,ｐｒｏ\nc,pro", 200, `\"pro.\" is not the rules'`, `\\uff4f\" is not`)
	a.call("POST /v1/consumers/a/rotate", `{"grace": "-1h"}`, 400, "length of time")
}

func TestImportAndList(t *testing.T) {
	const count = 6000 // more than a chunk
	a, file := newReadyAPI(t), []byte("name,plan,key\n")
	for i := range count {
		file = fmt.Appendf(file, "c%04d,%s,key-%[1]d\n", i, []string{"free", "pro"}[i%2])
	}
	a.call("POST /v1/consumers/import?file=c.csv", string(file)+"late,,key-7\n,\"", 400, `"file":"c.csv","line":6002`, `"line":6003`)
	a.call("POST /v1/consumers/import?dry_run=true", string(file), 200, `"added":6000`)
	a.call("POST /v1/consumers/import?dry_run=perhaps", string(file), 400)
	a.call("GET /v1/consumers", "", 200, `{"consumers":[]}`)

	a.call("POST /v1/consumers/import", string(file), 200, `"added":6000,"updated":0,"removed":0,"keys":6000`)
	a.wantHolder("key-5999", "c5999")
	var names []string
	for page := (ConsumerPage{Next: "c"}); page.Next != ""; {
		page = decode[ConsumerPage](t, a.readOnly().call("GET /v1/consumers?limit=2&plan=pro&prefix=c123&after="+page.Next, "", 200))
		for _, c := range page.Consumers {
			names = append(names, c.Name)
		}
	}
	if got := strings.Join(names, " "); got != "c1231 c1233 c1235 c1237 c1239" {
		t.Errorf("listed %s", got)
	}

	a.call("POST /v1/consumers/import?replace=true", `[{"name": "c0001"}]`, 200, `"added":0,"updated":1,"removed":5999`)
	a.wantHolder("key-1", "c0001")
	a.wantHolder("key-2", "")

	a.bulk.Lock()
	a.call("POST /v1/consumers/import", string(file), 409, "under way")
}

func TestBackupRestoresIntoAnotherFleet(t *testing.T) {
	a, b := newReadyAPI(t), newReadyAPI(t)
	a.call("PUT /v1/rules", testRules+"# saved\n", 200)
	a.call("POST /v1/consumers/import", "name,key\nacme,k1", 200)
	a.call("POST /v1/blocks", `{"target": "192.0.2.0/24", "for": "1h"}`, 200)
	backup := a.call("GET /v1/backup", "", 200).Body.String()

	b.call("POST /v1/consumers/import", "name,key\nother,k2", 200)
	b.call("POST /v1/restore", backup[:len(backup)-1], 400, "cut short")
	b.call("POST /v1/restore", testRules, 400, "not a tidegate backup")
	b.call("POST /v1/restore", "tidegate state 2\n", 400, "newer tidegate")
	b.wantHolder("k2", "other")

	b.call("POST /v1/restore", backup, 200, `{"rules_version":2,"consumers":1,"blocks":1}`)
	b.call("GET /v1/rules", "", 200, "# saved")
	b.wantHolder("k1", "acme")
	b.wantHolder("k2", "")
}
