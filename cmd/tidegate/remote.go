package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node/admin"
)

const (
	defaultAdminURL = "http://127.0.0.1:7070"
	callTimeout     = 30 * time.Second
	bulkTimeout     = 30 * time.Minute
)

// A remote is one run of a command that calls a node's admin API.
type remote struct {
	cmd *cobra.Command
	out output

	admin, tokenFile string
	ca, cert, key    string
	timeout          time.Duration
	json             bool

	base   *url.URL
	client *http.Client
	token  string // as given; without one, it is looked for
}

// remoteCommand gives cmd the flags for reaching a node, and run as its body.
func remoteCommand(cmd *cobra.Command, run func(r *remote, args []string) error) *cobra.Command {
	r, flags := &remote{cmd: cmd}, cmd.Flags()
	flags.StringVar(&r.admin, "admin", "", "the node's admin `URL` (TIDEGATE_ADMIN, or "+defaultAdminURL+")")
	flags.StringVar(&r.tokenFile, "token-file", "", "read the token from `FILE`, not from TIDEGATE_TOKEN")
	flags.StringVar(&r.ca, "ca", os.Getenv("TIDEGATE_CA"), "trust the certificates in `FILE` (TIDEGATE_CA)")
	flags.StringVar(&r.cert, "client-cert", os.Getenv("TIDEGATE_CLIENT_CERT"), "present the certificate in `FILE` (TIDEGATE_CLIENT_CERT)")
	flags.StringVar(&r.key, "client-key", os.Getenv("TIDEGATE_CLIENT_KEY"), "`FILE` with that certificate's key (TIDEGATE_CLIENT_KEY)")
	flags.DurationVar(&r.timeout, "timeout", 0, "give up after this long (30s; 30m for import, backup and restore)")
	flags.BoolVar(&r.json, "json", false, "print the result as JSON")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := r.configure(); err != nil {
			return err
		}
		defer r.client.CloseIdleConnections()
		r.out = output{Writer: cmd.OutOrStdout()}
		return run(r, args)
	}
	return cmd
}

func (r *remote) configure() (err error) {
	if r.base, err = parseAdminURL(cmp.Or(r.admin, os.Getenv("TIDEGATE_ADMIN"), defaultAdminURL), r.ca+r.cert != ""); err != nil {
		return err
	}
	if r.token, err = givenToken(r.tokenFile); err != nil {
		return err
	}
	config, err := r.tlsConfig()
	r.client = &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialUnlessPinned, TLSClientConfig: config},
		// A redirect would take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return err
}

// parseAdminURL also takes what serve's --admin takes, since the two share a variable.
func parseAdminURL(text string, secure bool) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = map[bool]string{false: "http://", true: "https://"}[secure] + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, usageErrorf("--admin must be a URL such as %s", defaultAdminURL)
	}
	if secure && u.Scheme == "http" {
		return nil, usageErrorf("--ca and --client-cert need an https URL, not %s", u)
	}
	if u.Hostname() == "" || net.ParseIP(u.Hostname()).IsUnspecified() {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	u.RawQuery, u.Fragment = "", ""
	return u, nil
}

func (r *remote) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.ca != "" {
		pem, err := os.ReadFile(r.ca)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", r.ca)
		}
	}
	if r.cert != "" {
		pair, err := tls.LoadX509KeyPair(r.cert, cmp.Or(r.key, r.cert))
		if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// A call is a request to the admin API.
type call struct {
	method, path string
	query        url.Values
	body         any // an io.Reader, or a value to send as JSON
	ifMatch      string
	bulk         bool // may take long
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
	timeout := cmp.Or(r.timeout, map[bool]time.Duration{false: callTimeout, true: bulkTimeout}[c.bulk])
	ctx, cancel := context.WithTimeoutCause(r.cmd.Context(), timeout, fmt.Errorf("no answer within %v", timeout))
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
