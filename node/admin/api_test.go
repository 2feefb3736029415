package admin

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
)

const testRules = `rules:
  - name: api
    key: consumer
    limit: 10/hour
    plans:
      pro: {limit: 100/hour}
`

var testTokens = Tokens{Admin: "admin-token", Read: "read-token"}

// spec is the OpenAPI file, made strict: an answer may have no member that it does not describe.
var spec = sync.OnceValue(func() *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		panic(err)
	}
	var closeObjects func(*openapi3.SchemaRef)
	closeObjects = func(ref *openapi3.SchemaRef) {
		if ref == nil {
			return
		}
		closeObjects(ref.Value.Items)
		for _, member := range ref.Value.Properties {
			ref.Value.AdditionalProperties.Has = new(false)
			closeObjects(member)
		}
	}
	for _, response := range doc.Components.Responses {
		for _, content := range response.Value.Content {
			closeObjects(content.Schema)
		}
	}
	return doc
})

// A testAPI is a real node behind a Server. It holds every exchange to the OpenAPI file.
type testAPI struct {
	*Server
	t      *testing.T
	header http.Header
	logged *bytes.Buffer // by the Server only, so within a call
}

func newAPI(t *testing.T, config node.Config) *testAPI {
	t.Helper()
	start := time.Now()
	config.Logger, config.Now = slog.New(slog.DiscardHandler), func() time.Time { return start }
	n, err := node.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	a := &testAPI{t: t, header: http.Header{"Authorization": {"Bearer " + testTokens.Admin}}, logged: new(bytes.Buffer)}
	a.Server = New(Config{Node: n, Tokens: testTokens, Version: "test", Log: slog.New(slog.NewTextHandler(a.logged, nil))})
	return a
}

// newReadyAPI has testRules as version 1.
func newReadyAPI(t *testing.T) *testAPI {
	t.Helper()
	a := newAPI(t, node.Config{Name: "eu-1", Region: "eu-west-1"})
	if err := a.node.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	a.call("PUT /v1/rules", testRules, http.StatusOK)
	return a
}

func (a *testAPI) with(name, value string) *testAPI {
	b := *a
	b.header = a.header.Clone()
	b.header.Set(name, value)
	return &b
}

func (a *testAPI) readOnly() *testAPI { return a.with("Authorization", "Bearer "+testTokens.Read) }

// call sends a request such as "GET /v1/status", and wants an answer with that status and those texts.
func (a *testAPI) call(request, body string, status int, texts ...string) *httptest.ResponseRecorder {
	a.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header = a.header.Clone()
	a.ServeHTTP(w, r)
	if w.Code != status {
		a.t.Fatalf("%s %.80s: got %d %s, want %d", request, body, w.Code, w.Body, status)
	}
	for _, text := range texts {
		if !strings.Contains(w.Body.String(), text) {
			a.t.Errorf("%s %.80s: %s lacks %s", request, body, w.Body, text)
		}
	}
	r.Body = io.NopCloser(strings.NewReader(body))
	if err := conforms(r, w); err != nil {
		a.t.Errorf("%s does not follow the OpenAPI file: %v", request, err)
	}
	return w
}

func conforms(r *http.Request, w *httptest.ResponseRecorder) error {
	_, path, _ := strings.Cut(r.Pattern, " ")
	item := spec().Paths.Value(path)
	if item == nil {
		return nil // mounted by the test
	}
	op := item.GetOperation(r.Method)
	in := &openapi3filter.RequestValidationInput{
		Request: r, PathParams: map[string]string{"name": r.PathValue("name")},
		Route:   &routers.Route{Spec: spec(), Path: path, PathItem: item, Method: r.Method, Operation: op},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true},
	}
	if w.Code == http.StatusOK {
		r.Header.Set("Content-Type", "application/json")
		in.Options.ExcludeRequestBody = path == "/v1/restore"
		if err := openapi3filter.ValidateRequest(r.Context(), in); err != nil {
			return err
		}
	}
	out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: w.Code, Header: w.Header(), Options: in.Options}
	return openapi3filter.ValidateResponse(r.Context(), out.SetBodyBytes(w.Body.Bytes()))
}

func decode[T any](t *testing.T, w *httptest.ResponseRecorder) (v T) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// wantHolder checks whom a key lets in; "" is nobody.
func (a *testAPI) wantHolder(key, name string) {
	a.t.Helper()
	if c, _ := a.node.State().Consumers.ByKey(store.HashAPIKey([]byte(key)), a.node.Now()); c.Name != name {
		a.t.Errorf("key %s lets in %q, want %q", key, c.Name, name)
	}
}

func TestOpenAPIFileDescribesEachRouteAndWhoMayCallIt(t *testing.T) {
	if err := spec().Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	described := map[string]Access{}
	for path, item := range spec().Paths.Map() {
		for method, op := range item.Operations() {
			described[method+" "+path] = Write
			if op.Security != nil {
				described[method+" "+path] = map[int]Access{0: Open, 1: Write, 2: Read}[len(*op.Security)]
			}
		}
	}
	mountedByServe := route{pattern: "POST /v1/cache/purge", access: Write}
	for _, r := range append(new(Server).routes(), mountedByServe) {
		if access, ok := described[r.pattern]; !ok || access != r.access {
			t.Errorf("%s needs access %d; described: %v, with %d", r.pattern, r.access, ok, access)
		}
		delete(described, r.pattern)
	}
	if len(described) > 0 {
		t.Errorf("described but not served: %v", described)
	}
}
