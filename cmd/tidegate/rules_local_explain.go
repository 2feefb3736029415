package main

import (
	"cmp"
	"net/http"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/node/admin"
	"github.com/tidegate/tidegate/region"
	"github.com/tidegate/tidegate/rules"
)

// explainFlags describe a request beyond its method and URL.
type explainFlags struct {
	headers, attrs, claims           []string
	ip, body, region, consumer, plan string
}

func newRulesExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := rulesReader(&cobra.Command{
		Use:   "explain METHOD URL",
		Short: "Show which rules apply to a request, and why the others do not",
		Long: `Show which rules apply to a request, with the key and the limit of each, and why the others do
not. Nothing is sent or spent, and no credential is verified: name the client with --consumer,
--plan and --claim.`,
		Example: `  tidegate rules explain GET /api/items --consumer acme --plan pro --region eu-west-1
  tidegate rules explain POST https://example.com/login -d '{"email":"a@example.com"}' --rules rules.yaml`,
		Args: cobra.ExactArgs(2),
	}, func(r *remote, args []string, load func() (*rules.Set, error)) error {
		req, err := f.request(args[0], args[1])
		if err != nil {
			return err
		}
		set, err := load()
		if err != nil {
			return err
		}
		if given := r.cmd.Flags().Changed; !given("region") && !given("rules") {
			status, err := fetch[admin.Status](r, call{method: http.MethodGet, path: "/v1/status"})
			if err != nil {
				return err
			}
			req.Region = status.Region
		}
		verdicts := set.Explain(req)
		return r.print(map[string]any{"rules": verdicts}, func() { printVerdicts(r, verdicts) })
	})
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header, as `'NAME: VALUE'`")
	flags.StringArrayVar(&f.attrs, "attr", nil, "an attribute, as `NAME=VALUE`")
	flags.StringArrayVar(&f.claims, "claim", nil, "a claim of a verified token, as `NAME=VALUE`")
	flags.StringVarP(&f.body, "data", "d", "", "the request's `BODY`")
	flags.StringVar(&f.ip, "ip", "192.0.2.1", "the client's `ADDRESS`")
	flags.StringVar(&f.region, "region", "default", "the `NAME` of the region that serves the request; without --rules, the node's")
	flags.StringVar(&f.consumer, "consumer", "", "the client's `NAME`")
	flags.StringVar(&f.plan, "plan", "", "the `NAME` of the client's plan")
	return cmd
}

func (f *explainFlags) request(method, target string) (req *rules.Request, err error) {
	req = &rules.Request{
		Method: []byte(method), Body: []byte(f.body),
		Region: f.region, Consumer: f.consumer, Plan: f.plan, Claims: map[string]string{},
	}
	if err := region.Check(f.region); err != nil {
		return nil, usageErrorf("--region: %w", err)
	}
	if req.Addr, err = netip.ParseAddr(f.ip); err != nil {
		return nil, usageErrorf("--ip: %q is not an address", f.ip)
	}
	if req.Headers, err = namedValues("header", f.headers, ":"); err != nil {
		return nil, err
	}
	if req.Attrs, err = namedValues("attr", f.attrs, "="); err != nil {
		return nil, err
	}
	claims, err := namedValues("claim", f.claims, "=")
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		req.Claims[string(claim.Name)] = string(claim.Value)
	}
	req.Host = req.Header("Host")
	if req.SetTarget([]byte(target)); !strings.HasPrefix(string(req.Path), "/") {
		return nil, usageErrorf("the URL must be a path like /api/items, or start with http:// or https://")
	}
	return req, nil
}

// namedValues does not repeat a bad text in its error, since that may be a credential.
func namedValues(flag string, texts []string, separator string) (fields []rules.Field, err error) {
	for _, text := range texts {
		name, value, ok := strings.Cut(text, separator)
		if !ok || name == "" {
			return nil, usageErrorf("--%s takes NAME%sVALUE", flag, separator)
		}
		fields = append(fields, rules.Field{Name: []byte(strings.TrimSpace(name)), Value: []byte(strings.TrimSpace(value))})
	}
	return fields, nil
}

func printVerdicts(r *remote, verdicts []rules.Verdict) {
	if len(verdicts) == 0 {
		r.printf("there are no rules\n")
	}
	for _, v := range verdicts {
		if !v.Applies {
			r.printf("%s (line %d): does not apply: %s\n", v.Rule, v.Line, printable(v.Reason))
			continue
		}
		r.printf("%s (line %d): applies\n", v.Rule, v.Line)
		for _, line := range [][2]string{
			{"key:", cmp.Or(v.Key, "-") + ", by " + v.KeyFrom},
			{"limit:", v.Limit},
			{"overrides:", strings.Join(v.Overrides, ", ")},
			{"note:", v.Reason},
		} {
			if line[1] != "" {
				r.printf("    %-10s %s\n", line[0], printable(line[1]))
			}
		}
	}
}
