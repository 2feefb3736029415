package demo

import (
	"net/http"
	"time"

	"github.com/tidegate/tidegate/node/admin"
)

// An order is the body of a call to one of the controls.
type order struct {
	Name   string `json:"name"`   // of a region or a node
	Amount int32  `json:"amount"` // requests a second, or milliseconds
}

// DashboardURL opens the dashboard of the first node, signed in.
func (f *Fleet) DashboardURL() string {
	return "http://" + f.members()[0].adminAddr + "/#token=" + f.Token
}

// mountControls lets the dashboard change the world. Each call answers with a Snapshot.
func (f *Fleet) mountControls(api *admin.Server) {
	api.Handle("GET /v1/demo", admin.Read, admin.Accept(func(*http.Request, struct{}) (Snapshot, error) { return f.Snapshot(), nil }))
	for name, obey := range map[string]func(order) error{
		"traffic": func(o order) error { return f.SetTraffic(o.Name, int(o.Amount)) },
		"latency": func(o order) error { return f.SetExtraLatency(time.Duration(o.Amount) * time.Millisecond) },
		"cut":     func(o order) error { return f.SetCut(o.Name, true) },
		"join":    func(o order) error { return f.SetCut(o.Name, false) },
		"kill":    func(o order) error { return f.Kill(o.Name) },
		"revive":  func(o order) error { return f.Revive(o.Name) },
	} {
		api.Handle("POST /v1/demo/"+name, admin.Write, admin.Accept(func(_ *http.Request, o order) (Snapshot, error) {
			if err := obey(o); err != nil {
				return Snapshot{}, &admin.Problem{Status: http.StatusBadRequest, Title: "Bad Request", Detail: err.Error()}
			}
			return f.Snapshot(), nil
		}))
	}
}
