package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/tidegate/tidegate/node/admin"
)

const (
	callTimeout = 30 * time.Second
	bulkTimeout = 30 * time.Minute
)

// A call is a request to the admin API.
type call struct {
	method, path string
	query        url.Values
	body         any // an io.Reader, or a value to send as JSON
	ifMatch      string
	timeout      time.Duration // if not the usual
}

func (r *remote) newRequest(ctx context.Context, c call) (*http.Request, error) {
	body, raw := c.body.(io.Reader)
	if !raw && c.body != nil {
		text, err := json.Marshal(c.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(text)
	}
	target := strings.TrimSuffix(r.base.String(), "/") + c.path + "?" + c.query.Encode()
	req, err := http.NewRequestWithContext(ctx, c.method, strings.TrimSuffix(target, "?"), body)
	if err != nil {
		return nil, err
	}
	if file, ok := body.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			req.ContentLength = info.Size() // lets the node refuse a huge file unread
		}
	}
	if !raw && c.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.ifMatch != "" {
		req.Header.Set("If-Match", c.ifMatch)
	}
	return req, nil
}

// do makes a call, and hands the answer to read if it is a success.
func (r *remote) do(c call, read func(*http.Response) error) error {
	timeout := cmp.Or(r.timeout, c.timeout, callTimeout)
	ctx, cancel := context.WithTimeoutCause(r.cmd.Context(), timeout, fmt.Errorf("no answer within %v; a change may yet take effect", timeout))
	defer cancel()
	ctx, token, err := r.authorize(ctx)
	if err != nil {
		return err
	}
	req, err := r.newRequest(ctx, c)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set(admin.UserHeader, url.PathEscape(whoAmI()))
	resp, err := r.send(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return r.failure(resp)
	}
	return read(resp)
}

func (r *remote) send(req *http.Request) (*http.Response, error) {
	resp, err := r.client.Do(req)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, fmt.Errorf("no node answers at %s (%w); start one, or name one with --admin", r.base, failed.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("calling the node at %s: %w", r.base, failed.Err)
	}
	return resp, err
}

func (r *remote) failure(resp *http.Response) error {
	const longest = 4 << 20
	body, _ := io.ReadAll(io.LimitReader(resp.Body, longest))
	if p := new(admin.Problem); json.Unmarshal(body, p) == nil && p.Detail != "" && resp.StatusCode != http.StatusTooManyRequests {
		return p
	}
	return fmt.Errorf("%s answered %s: %.200q; is it the admin port of a node that has this feature?", r.base, resp.Status, bytes.TrimSpace(body))
}

func whoAmI() string {
	name := os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("TIDEGATE_USER"), name+"@"+host)
}

// fetch makes a call and decodes its answer.
func fetch[T any](r *remote, c call) (result T, err error) {
	err = r.do(c, func(resp *http.Response) error {
		if err := json.NewDecoder(resp.Body).Decode(&result); err != nil {
			return fmt.Errorf("%s did not answer as a node's admin port does: %w", r.base, err)
		}
		return nil
	})
	return result, err
}
