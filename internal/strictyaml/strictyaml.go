// Package strictyaml reads the files that users write, YAML or JSON, into structs with json tags.
//
// An unknown or repeated key is an error, a scalar is read by the type of its field (so 010203 stays text),
// and every error has file, line and column.
package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pq5g/internal/fault"
)

// maxFileSize holds 100,000 subscribers with room to spare.
const maxFileSize = 64 << 20

// Source remembers where each value came from, so that later checks can point at it.
type Source struct {
	name   string
	places map[string]string // by path, as "links.n2.mtu" or "steps.0.name"
	spare  int               // what aliases may yet add, in bytes
}

// Values counts those that were given, lists and mappings included.
func (s *Source) Values() int { return len(s.places) }

// Has reports whether the value at path was given.
func (s *Source) Has(path string) bool { return s.places[path] != "" }

// Errorf reports bad input at path, or at the nearest enclosing value that was given.
func (s *Source) Errorf(path, format string, args ...any) error {
	place := s.name + ":1:1"
	for p := path; p != ""; p = p[:max(0, strings.LastIndex(p, "."))] {
		if s.Has(p) {
			place = s.places[p]
			break
		}
	}
	return fault.BadInputf("%s: %s: %w", place, path, fmt.Errorf(format, args...))
}

// CheckSchema refuses a file of another kind or version.
func (s *Source) CheckSchema(got, want string) error {
	if got == "" {
		return s.Errorf("schema", "missing; begin the file with the line: schema: %s", want)
	} else if got != want {
		return s.Errorf("schema", "this release reads %q here, not %q", want, got)
	}
	return nil
}

// ReadFile reads a file that a user named.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fault.Wrap(fault.BadInput, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		err = fmt.Errorf("%s: larger than %d MB", path, maxFileSize>>20)
	}
	return data, fault.Wrap(fault.BadInput, err)
}

// Decode reads data, which came from the file name, over the defaults in into.
func Decode[T any](name string, data []byte, into *T) (*Source, error) {
	src := &Source{name: name, places: map[string]string{}, spare: aliasBytes + aliasPerByte*len(data)}
	place := func(t *token.Token) string {
		return fmt.Sprintf("%s:%d:%d", name, t.Position.Line, t.Position.Column)
	}
	root, err := parse(data, place)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, fault.BadInputf("%s:1:1: the file is empty", name)
	}
	return src, newDecoder(src, place).value(root, "", reflect.ValueOf(into).Elem())
}

// Set applies one override of the form a.b.c=value.
func Set[T any](src *Source, assignment string, into *T) error {
	here := "--set " + assignment
	path, text, ok := strings.Cut(assignment, "=")
	if !ok || path == "" {
		return fault.BadInputf("%s: want key=value, as in ues.count=10", here)
	}
	v := reflect.ValueOf(into).Elem()
	for key := range strings.SplitSeq(path, ".") {
		var err error
		if v, err = field(allocate(v), key); err != nil {
			return fault.BadInputf("%s: %w", here, err)
		}
	}
	if v.Kind() == reflect.Slice && !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	place := func(*token.Token) string { return here }
	node, err := parse([]byte(text), place)
	if err != nil {
		return err
	}
	if node == nil {
		node = ast.String(token.String("", "", &token.Position{}))
	}
	return newDecoder(src, place).value(node, path, v)
}

func reword(message string) string {
	if strings.Contains(message, "'\t'") {
		return "found character tab; YAML is indented with spaces"
	}
	return message
}

// parse returns the one document in data, or nil if there is none.
func parse(data []byte, place func(*token.Token) string) (ast.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(data)))
	for i, line := range bytes.Split(data, []byte("\n")) {
		code, _, _ := bytes.Cut(line, []byte("#"))
		if err != nil || !utf8.Valid(code) || bytes.IndexByte(line, 0) >= 0 {
			at := &token.Token{Position: &token.Position{Line: i + 1, Column: 1}}
			return nil, fault.BadInputf("%s: not UTF-8 text; save the file as UTF-8", place(at))
		}
	}
	tokens := lexer.Tokenize(string(data))
	if at, err := checkShape(tokens); err != nil {
		return nil, fault.BadInputf("%s: %w", place(at), err)
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, fault.BadInputf("%s: %s", place(syntax.GetToken()), reword(syntax.GetMessage()))
	} else if err != nil {
		return nil, fault.Wrap(fault.BadInput, err)
	}
	var root ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, fault.BadInputf("%s: a second YAML document; a file holds one", place(doc.Body.GetToken()))
		}
		root = doc.Body
	}
	return root, nil
}
