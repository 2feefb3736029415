package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const defaultAdminURL = "http://127.0.0.1:7070"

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
	switch {
	case strings.Contains(text, "://"):
	case secure:
		text = "https://" + text
	default:
		text = "http://" + text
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
