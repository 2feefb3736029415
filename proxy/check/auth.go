package check

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/proxy/internal/door"
	"github.com/tidegate/tidegate/rules"
)

// statusHeader holds the status that ?deny has replaced.
const statusHeader = "X-Tidegate-Status"

var errTwoRequests = errors.New("the X-Forwarded and X-Original headers describe different requests")

// serveAuth decides on the request that a gateway is holding. Only a 2xx lets that request in.
func (c *call) serveAuth() {
	if !c.admits(c.req.Header(TokenHeader)) {
		return
	}
	deny, err := denyStatus(c.ctx.QueryArgs())
	if err == nil {
		err = describeOriginal(&c.req)
	}
	if err == nil {
		c.node.FromGateway(&c.req.Request)
		err = c.node.DecideOnly(&c.req.Request, node.Terms{}, &c.decision)
	}
	if err != nil {
		door.Problem(c.ctx, fasthttp.StatusBadRequest, err.Error())
	} else if door.Await(c.ctx, &c.decision) {
		c.sendVerdict()
	}
	if status := c.ctx.Response.StatusCode(); deny != 0 && status != fasthttp.StatusOK {
		c.ctx.Response.Header.Set(statusHeader, strconv.Itoa(status))
		c.ctx.SetStatusCode(deny)
	}
}

// sendVerdict answers even under `action: drop`, since a gateway takes silence for an outage.
func (c *call) sendVerdict() {
	d := &c.decision
	door.SetHeaders(c.ctx, d.Headers())
	if d.Allowed() {
		// Sent even when empty, so that a gateway overwrites what the client claimed.
		c.ctx.Response.Header.Set(node.ConsumerHeader, d.Consumer)
		c.ctx.Response.Header.Set(node.PlanHeader, d.Plan)
		return
	}
	status := d.Status()
	if status < fasthttp.StatusMultipleChoices { // a rule's own response
		status = fasthttp.StatusTooManyRequests
	}
	c.ctx.SetStatusCode(status)
	c.ctx.SetBody(d.Body())
}

// denyStatus is 0 without ?deny. It is never a success, because Caddy can pass on the client's query.
func denyStatus(query *fasthttp.Args) (int, error) {
	if !query.Has("deny") {
		return 0, nil
	}
	status, err := query.GetUint("deny")
	if err != nil || status < 400 || status > 599 {
		return 0, errors.New("deny must be a status from 400 to 599")
	}
	return status, nil
}

// describeOriginal turns a gateway's request into the one that it asks about. Gateways name that one in
// different headers and pass on the client's own, so all that are present must agree.
func describeOriginal(req *door.Request) error {
	var method, host []byte
	var target rules.Request
	for i := range req.Head.Fields {
		switch f := &req.Head.Fields[i]; {
		case len(f.Value) == 0:
		case f.Is("X-Forwarded-Host"):
			host = bytes.TrimSpace(f.Value[bytes.LastIndexByte(f.Value, ',')+1:])
		case f.Is("X-Forwarded-Method"), f.Is("X-Original-Method"):
			if method != nil && !bytes.Equal(method, f.Value) {
				return errTwoRequests
			}
			method = f.Value
		case f.Is("X-Forwarded-Uri"), f.Is("X-Original-Uri"), f.Is("X-Original-Url"):
			path, query := target.Path, target.Query
			if target.SetTarget(f.Value); path != nil && !(bytes.Equal(path, target.Path) && bytes.Equal(query, target.Query)) {
				return errTwoRequests
			}
		}
	}
	if bytes.IndexByte(target.Path, '#') >= 0 || bytes.IndexByte(target.Query, '#') >= 0 {
		return errors.New("the request target has a #, and servers disagree on what that means")
	}
	req.Method, req.Host = firstOf(method, req.Method), firstOf(host, target.Host, req.Host)
	req.Path, req.Query = firstOf(target.Path, defaultPath), target.Query
	return nil
}

func firstOf(choices ...[]byte) []byte {
	for _, choice := range choices {
		if len(choice) > 0 {
			return choice
		}
	}
	return nil
}
