package strictyaml

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"pq5g/internal/fault"
	"pq5g/internal/suggest"
)

// decoder walks a YAML tree and a Go value together. The types are not recursive, so aliases cannot make it loop.
type decoder struct {
	src     *Source
	place   func(*token.Token) string
	anchors map[string]ast.Node
	// read has the values that were decoded, since only an alias leads to one again.
	read map[ast.Node]bool
}

func newDecoder(src *Source, place func(*token.Token) string) *decoder {
	return &decoder{src, place, map[string]ast.Node{}, map[ast.Node]bool{}}
}

func (d *decoder) errorAt(n ast.Node, path string, err error) error {
	if path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return fault.BadInputf("%s: %w", d.place(n.GetToken()), err)
}

func (d *decoder) value(n ast.Node, path string, v reflect.Value) error {
	n, err := d.resolve(n, path)
	if err != nil {
		return err
	}
	text, isScalar := scalarText(n)
	if d.read[n] {
		if d.src.spare -= aliasCost + len(text); d.src.spare < 0 {
			return d.errorAt(n, path, errors.New("aliases repeat too much of the file"))
		}
	}
	d.read[n], d.src.places[path] = true, d.place(n.GetToken())
	v = allocate(v)
	_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
	switch {
	case !isText && v.Kind() == reflect.Struct:
		return d.mapping(n, path, v)
	case !isText && v.Kind() == reflect.Slice:
		return d.sequence(n, path, v)
	}
	if !isScalar {
		return d.errorAt(n, path, errors.New("want a single value"))
	}
	if t := n.GetToken(); !strings.Contains(text, "\t") && t.Indicator == token.NotIndicator && losesTab.MatchString(t.Origin) {
		if text = strings.TrimSpace(t.Origin); isText || v.Kind() != reflect.String || strings.Contains(text, "\n") {
			return d.errorAt(n, path, errors.New("a tab within the value; take it out, or put the value in quotes"))
		}
	}
	if err := setScalar(v, text); err != nil {
		return d.errorAt(n, path, err)
	}
	return nil
}

// losesTab matches a value without quotes from which the parser would drop a tab, so that 1<TAB>5 became 15.
var losesTab = regexp.MustCompile(`\S *\t[ \t]*\S`)

// resolve looks through anchors, aliases and tags.
func (d *decoder) resolve(n ast.Node, path string) (ast.Node, error) {
	switch n := n.(type) {
	case *ast.AnchorNode:
		inner, err := d.resolve(n.Value, path)
		d.anchors[n.Name.GetToken().Value] = inner
		return inner, err
	case *ast.AliasNode:
		if target, ok := d.anchors[n.Value.GetToken().Value]; ok {
			return target, nil
		}
		return nil, d.errorAt(n, path, fmt.Errorf("no anchor for %s", n))
	case *ast.TagNode:
		if n.Value == nil {
			return nil, d.errorAt(n, path, errors.New("a tag without a value"))
		}
		return d.resolve(n.Value, path)
	}
	return n, nil
}

func (d *decoder) mapping(n ast.Node, path string, v reflect.Value) error {
	if n.Type() == ast.NullType {
		return nil
	}
	m, ok := n.(ast.MapNode)
	if !ok {
		return d.errorAt(n, path, errors.New(`want keys with values, as in "key: value"`))
	}
	for entries := m.MapRange(); entries.Next(); {
		key := entries.Key()
		name, _ := scalarText(key)
		if key.IsMergeKey() {
			return d.errorAt(key, path, errors.New("merging with << is not read; write the keys out, or make the whole value an alias"))
		}
		f, err := field(v, name)
		if err != nil {
			return d.errorAt(key, "", err)
		}
		if err := d.value(entries.Value(), join(path, name), f); err != nil {
			return err
		}
		if allocate(f).Kind() == reflect.Struct || entries.Value().Type() == ast.NullType {
			d.src.places[join(path, name)] = d.place(key.GetToken())
		}
	}
	return nil
}

func (d *decoder) sequence(n ast.Node, path string, v reflect.Value) error {
	list, ok := n.(*ast.SequenceNode)
	if !ok {
		return d.errorAt(n, path, errors.New("want a list, as in [a, b]"))
	}
	v.Set(reflect.MakeSlice(v.Type(), len(list.Values), len(list.Values)))
	for i, item := range list.Values {
		if err := d.value(item, join(path, strconv.Itoa(i)), v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// scalarText returns a scalar as it was written.
func scalarText(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.LiteralNode:
		return n.Value.Value, true
	case *ast.StringNode:
		return n.Value, true
	case ast.ScalarNode:
		if n.GetToken().Type == token.ImplicitNullType {
			return "", true
		}
		return n.GetToken().Value, true
	}
	return "", false
}

func setScalar(v reflect.Value, text string) error {
	if u, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			return fmt.Errorf("want true or false, not %q", text)
		}
	case v.CanInt():
		i, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("want a whole number, not %q", text)
		}
		v.SetInt(i)
	case v.CanUint():
		u, err := strconv.ParseUint(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("want a whole number from 0 to %d, not %q", ^uint64(0)>>(64-v.Type().Bits()), text)
		}
		v.SetUint(u)
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Errorf("want a number such as 2.5, without a unit, not %q", text)
		}
		v.SetFloat(f)
	default:
		return fmt.Errorf("cannot read a %s", v.Type())
	}
	return nil
}

// field returns the field of the struct v whose json tag is key.
func field(v reflect.Value, key string) (reflect.Value, error) {
	if v.Kind() != reflect.Struct {
		return v, fmt.Errorf("unknown key %q: the value before it has no keys", key)
	}
	var known []string
	for _, f := range reflect.VisibleFields(v.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		if name == key {
			return v.FieldByIndex(f.Index), nil
		}
		known = append(known, name)
	}
	return v, suggest.Unknown("key", key, known)
}

func allocate(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	if v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return v.Elem()
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
