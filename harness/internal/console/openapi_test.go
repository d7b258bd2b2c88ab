package console

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	validation "github.com/santhosh-tekuri/jsonschema/v6"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

type object = map[string]any

func allowMore(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	allowMore(s.Items)
	for _, property := range s.Properties {
		allowMore(property)
	}
}

var inPath = regexp.MustCompile(`\{(\w+)\}`)

// describe derives the OpenAPI document from the routes and their types.
func describe(t *testing.T, routes []route) object {
	schemas, paths := object{}, object{}
	body := func(media string, goType reflect.Type, mayGrow bool) object {
		if goType == nil {
			return object{media: object{}}
		}
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		s, err := jsonschema.ForType(goType, nil)
		if err != nil {
			t.Fatal(err)
		}
		if schemas[goType.Name()] = s; mayGrow {
			allowMore(s)
		}
		return object{media: object{"schema": object{"$ref": "#/components/schemas/" + goType.Name()}}}
	}
	for _, r := range routes {
		parameters := []object{}
		for _, name := range inPath.FindAllStringSubmatch(r.path, -1) {
			parameters = append(parameters, object{"name": name[1], "in": "path", "required": true, "schema": object{"type": "string"}})
		}
		for _, p := range r.query {
			parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.description, "schema": object{"type": p.kind}})
		}
		operation := object{
			"operationId": strings.ToLower(r.method) + strings.NewReplacer("/", "_", ".", "_", "{", "", "}", "").Replace(r.path),
			"summary":     r.summary, "parameters": parameters, "security": []object{{"token": []Role{r.needs}}},
			"responses": object{strconv.Itoa(r.status): object{"description": http.StatusText(r.status), "content": body(r.media, r.response, true)},
				"default": object{"$ref": "#/components/responses/Problem"}},
		}
		if r.needs == anyone {
			operation["security"] = []object{}
		}
		if r.request != nil {
			operation["requestBody"] = object{"content": body(jsonMedia, r.request, false)}
		}
		paths[r.path] = object{strings.ToLower(r.method): operation}
	}
	return object{
		"openapi": "3.1.0", "servers": []object{{"url": apiRoot}}, "paths": paths,
		"info": object{"title": "pq5g", "version": "1", "description": "The API of pq5g serve. Later releases may add routes, events and fields."},
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "An operator's token can do all that a viewer's can"}},
			"responses": object{"Problem": object{"content": body(jsonMedia, reflect.TypeFor[Problem](), true), "description": "400: bad input. 401: no token. " +
				"403: another host, origin or role. 404: no such thing. 409: not now, or not on this host. 413: too large. 422: a damaged run. 429: at a limit"}},
		},
	}
}

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	want, err := json.MarshalIndent(describe(t, new(console).routes()), "", " ")
	if err != nil {
		t.Fatal(err)
	}
	if want = append(want, '\n'); *update {
		if err := os.WriteFile("openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	if got := serve(t).call("GET", "/openapi.json", "").body; !bytes.Equal(got, want) {
		t.Error("openapi.json does not match the routes: run make generate")
	}
}

// published is the committed document, as a client would read it.
type published struct {
	Paths map[string]map[string]struct {
		Security  []map[string][]Role
		Responses map[string]struct {
			Content map[string]struct {
				Schema struct {
					Ref string `json:"$ref"`
				}
			}
		}
	}
	mu       sync.Mutex
	compiler *validation.Compiler
}

var openAPI = sync.OnceValues(func() (*published, error) {
	data, _ := assets.ReadFile("openapi.json")
	doc, err := validation.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	p := &published{compiler: validation.NewCompiler()}
	if err := p.compiler.AddResource("openapi.json", doc); err != nil {
		return nil, err
	}
	return p, json.Unmarshal(data, p)
})

// check holds an answer against the document. Every call of these tests goes through it.
func (p *published) check(method, path string, a answer) error {
	ref := "#/components/schemas/Problem"
	if a.status < 300 {
		path, _, _ = strings.Cut(path, "?")
		ref = "undocumented"
		for template, operations := range p.Paths {
			pattern := inPath.ReplaceAllString(strings.Replace(template, "{file}", ".+", 1), "[^/]+")
			for _, content := range operations[strings.ToLower(method)].Responses[strconv.Itoa(a.status)].Content {
				if regexp.MustCompile("^" + pattern + "$").MatchString(path) {
					ref = content.Schema.Ref
				}
			}
		}
	}
	switch ref {
	case "":
		return nil
	case "undocumented":
		return fmt.Errorf("openapi.json has no answer %d to it", a.status)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	schema, err := p.compiler.Compile("openapi.json" + ref)
	if err != nil {
		return err
	}
	doc, err := validation.UnmarshalJSON(bytes.NewReader(a.body))
	if err != nil {
		return err
	}
	return schema.Validate(doc)
}

func TestEveryDocumentedRouteIsServedAndGuarded(t *testing.T) {
	s := serve(t)
	doc, _ := openAPI()
	if len(doc.Paths) != len(s.console.routes()) {
		t.Errorf("%d paths for %d routes", len(doc.Paths), len(s.console.routes()))
	}
	for template, operations := range doc.Paths {
		for method, operation := range operations {
			method, path := strings.ToUpper(method), inPath.ReplaceAllString(template, "x")+"?run=x"
			const body = `{"no such field": 1}`
			if a := s.call(method, path, body); strings.Contains(string(a.body), "no such route") || a.status == http.StatusMethodNotAllowed || a.status >= 500 {
				t.Errorf("%s %s: %d %s", method, path, a.status, a.body)
			}
			s.as("").call(method, path, body).refused(http.StatusUnauthorized, "")
			s.as(testToken+"x").call(method, path, body).refused(http.StatusUnauthorized, "")
			s.with("Host", "other.example").call(method, path, body).refused(http.StatusForbidden, "--allow-host")
			s.with("Origin", "http://other.example").call(method, path, body).refused(http.StatusForbidden, "origin")
			watched := s.as(s.console.guard.viewer).call(method, path, body)
			isBarred := len(operation.Security) > 0 && operation.Security[0]["token"][0] == Operator
			if (watched.status == http.StatusForbidden) != isBarred || method != http.MethodGet && !isBarred {
				t.Errorf("%s %s: a viewer gets %d, and the document says %v", method, path, watched.status, operation.Security)
			}
		}
	}
	s.call("GET", "/nothing", "").refused(http.StatusNotFound, "openapi.json")
	s.call("POST", "/runs", "").refused(http.StatusMethodNotAllowed, "takes GET")
}
