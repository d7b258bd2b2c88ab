package subscribers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/sheet"
	"pq5g/internal/strictyaml"
)

const maxErrors = 5

// entry is a subscriber as a file has it.
type entry struct {
	supi string
	keys Keys
	// blame says where in the file an error is.
	blame func(error) error
}

// Load reads a file: YAML if its name says so, and otherwise CSV. The keys that are not empty replace each subscriber's.
func Load(path string, keys Keys) ([]nodeconfig.Subscriber, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data, keys)
}

// ReadKey returns the text of a file that holds one key.
func ReadKey(path string) (string, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, err = io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	if err != nil || plain(string(data)) == "" {
		return "", fault.BadInputf("%s: holds no key", path)
	}
	return string(data), nil
}

// IsYAML reports whether Load takes a file of that name for YAML.
func IsYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func parse(name string, data []byte, keys Keys) ([]nodeconfig.Subscriber, error) {
	read := readCSV
	if IsYAML(name) {
		read = readYAML
	}
	entries, err := read(name, data)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fault.BadInputf("%s: holds no subscriber", name)
	}
	var list []nodeconfig.Subscriber
	var errs []error
	seen := map[string]bool{}
	for _, e := range entries {
		s, err := subscriber(e.supi, keys.over(e.keys))
		if err == nil && seen[s.SUPI] {
			err = fmt.Errorf("%s is listed twice", s.SUPI)
		}
		if seen[s.SUPI], list = true, append(list, s); err != nil {
			errs = append(errs, e.blame(err))
		}
	}
	if len(errs) > maxErrors {
		errs = append(errs[:maxErrors], fmt.Errorf("%s: and %d more subscribers", name, len(errs)-maxErrors))
	}
	if len(errs) > 0 {
		return nil, fault.Wrap(fault.BadInput, errors.Join(errs...))
	}
	return list, nil
}

type yamlEntry struct {
	SUPI string `json:"supi"`
	IMSI string `json:"imsi"`
	K    string `json:"k"`
	Key  string `json:"key"`
	OPc  string `json:"opc"`
	OP   string `json:"op"`
	SQN  string `json:"sqn"`
}

// readYAML takes a list, alone or under the key subscribers as in a node's configuration.
func readYAML(name string, data []byte) ([]entry, error) {
	var file struct {
		Subscribers []yamlEntry `json:"subscribers"`
	}
	path := ""
	src, err := strictyaml.Decode(name, data, &file.Subscribers)
	if err != nil && file.Subscribers == nil {
		path = "subscribers."
		src, err = strictyaml.Decode(name, data, &file)
	}
	if err != nil {
		return nil, err
	}
	var entries []entry
	for i, y := range file.Subscribers {
		blame := func(err error) error { return src.Errorf(path+strconv.Itoa(i), "%w", err) }
		if y.SUPI != "" && y.IMSI != "" || y.K != "" && y.Key != "" {
			return nil, blame(errors.New("keep one of supi and imsi, and one of k and key"))
		}
		entries = append(entries, entry{cmp.Or(y.SUPI, y.IMSI), Keys{cmp.Or(y.K, y.Key), y.OPc, y.OP, y.SQN}, blame})
	}
	return entries, nil
}

// decoration is what a column's title may have besides its name, as in "OPc (hex)".
var decoration = regexp.MustCompile(`\(.*\)|[^\pL\pN]`)

// column returns what a title stands for, or "".
func column(title string) string {
	switch name := decoration.ReplaceAllString(strings.ToLower(title), ""); name {
	case "supi", "imsi":
		return "supi"
	case "k", "key", "ki":
		return "k"
	case "opc", "op", "sqn", "optype":
		return name
	}
	return ""
}

func hasSubscriber(row sheet.Row) bool {
	return slices.ContainsFunc(row.Cells, func(cell string) bool { return IsSUPI(cell) && len(cell) > imsiDigits-3 })
}

// isHeader is not misled by a subscriber with the word IMSI in a column of notes.
func isHeader(row sheet.Row) bool {
	return slices.ContainsFunc(row.Cells, func(cell string) bool { return column(cell) == "supi" }) && !hasSubscriber(row)
}

func readHeader(row sheet.Row) (map[string]int, error) {
	columns := map[string]int{}
	for i, title := range row.Cells {
		name := column(title)
		if first, twice := columns[name]; twice && name != "" {
			return nil, fmt.Errorf("the columns %q and %q mean the same: keep one", row.Cells[first], title)
		}
		if columns[name] = i; name == "optype" {
			return nil, fmt.Errorf("the column %q is not read: remove it, and name the key's column opc or op", title)
		}
	}
	return columns, nil
}

// padded is a key of decimal digits, of which a spreadsheet has kept 15 and shown the rest as zeros.
var padded = regexp.MustCompile(`^[1-9]\d{12}(\d[1-9]|[1-9]0)0{17}$`)

// readCSV passes over a title above the header, and over columns that it does not know.
func readCSV(name string, data []byte) ([]entry, error) {
	rows, err := sheet.Read(name, bytes.NewReader(data), "subscribers")
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	var entries []entry
	var columns map[string]int
	for _, row := range rows {
		blame := func(err error) error { return fault.BadInputf("%s:%d: %w", name, row.Line, err) }
		cell := func(column string) string {
			if i, ok := columns[column]; ok && i < len(row.Cells) {
				return row.Cells[i]
			}
			return ""
		}
		switch {
		case isHeader(row):
			if columns, err = readHeader(row); err != nil {
				return nil, blame(err)
			}
		case slices.ContainsFunc([]string{cell("k"), cell("opc"), cell("op")}, padded.MatchString):
			return nil, blame(errors.New("a key has 15 digits and then zeros, as when a spreadsheet has rounded it: " + asText + ", or begin it with 0x if it is right"))
		case columns != nil:
			entries = append(entries, entry{cell("supi"), Keys{cell("k"), cell("opc"), cell("op"), cell("sqn")}, blame})
		case hasSubscriber(row):
			return nil, blame(errors.New("a subscriber before any header: begin the file with the line supi,k,opc"))
		}
	}
	if columns == nil {
		return nil, fault.BadInputf("%s: no row names a column supi or imsi: begin the file with the line supi,k,opc, or end a YAML file's name in .yaml", name)
	}
	return entries, nil
}
