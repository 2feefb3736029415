package admin

import "testing"

func TestUsageAsJSONAndCSV(t *testing.T) {
	a := newReadyAPI(t)
	a.call("GET /v1/usage", "", 200, `{"usage":[],"missing":[],"withheld":[]}`)
	a.call("POST /v1/consumers", `{"name": "=SUM(A1)", "plan": "pro"}`, 200)
	a.node.Allow("api", "=SUM(A1)")
	a.readOnly().call("GET /v1/usage?by=day", "", 200, `"consumer":"=SUM(A1)","plan":"pro","rule":"api","region":"eu-west-1","requests":1`)
	a.call("GET /v1/usage?format=csv", "", 200, "from,to,consumer,", ",'=SUM(A1),pro,api,eu-west-1,1,0,1\n")
	a.call("GET /v1/usage?region=eu-west-1&rule=api&consumer=idle", "", 200, `"usage":[]`)
	for query, complaint := range map[string]string{
		"form=2027-01": "no parameter", "from=January": "such as", "from=2001-01": "is kept from", "by=week": "day, month or total", "format=xml": "json or csv",
		"region=eu": "no node in region", "rule=apl": "no rule",
	} {
		a.call("GET /v1/usage?"+query, "", 400, complaint)
	}
}
