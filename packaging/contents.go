package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// tree has files by their paths.
type tree map[string]file

type file struct {
	data []byte
	mode fs.FileMode
}

func plain(data []byte) file { return file{data, 0o644} }

func (t tree) add(folder string, other tree) {
	for name, f := range other {
		t[path.Join(folder, name)] = f
	}
}

// sorted lists the files and the folders above them. A folder ends in a slash, and comes before what it holds.
func (t tree) sorted() []string {
	var names []string
	for name := range t {
		names = append(names, name)
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			names = append(names, folder+"/")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t tree) mode(name string) fs.FileMode {
	if strings.HasSuffix(name, "/") {
		return fs.ModeDir | 0o755
	}
	return t[name].mode
}

// contents is what goes to the user of one target.
type contents struct {
	programs, manual, completions tree
	licences                      file
}

const licencesName = "THIRD-PARTY-LICENSES.txt"

func (c contents) archive(folder string) tree {
	t := tree{path.Join(folder, licencesName): c.licences}
	t.add(folder, c.programs)
	t.add(folder, c.manual)
	t.add(path.Join(folder, "completions"), c.completions)
	return t
}

// readManual takes the pages with what they link to, in the repository's layout.
func readManual() (tree, error) {
	t, repository := tree{}, os.DirFS(".")
	for _, top := range []string{"README.md", "LICENSE", "CITATION.cff", "docs", "schemas", "topologies", "experiments", "compose"} {
		err := fs.WalkDir(repository, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path.Ext(name) == ".go" {
				return err
			}
			data, err := fs.ReadFile(repository, name)
			t[name] = plain(data)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

func completionScripts(host string) (tree, error) {
	t := tree{}
	for shell, name := range map[string]string{"bash": "pq5g.bash", "zsh": "_pq5g", "fish": "pq5g.fish", "powershell": "pq5g.ps1"} {
		script, err := output(nil, host, "completion", shell)
		if err != nil {
			return nil, err
		}
		t[name] = plain(script)
	}
	return t, nil
}

// addPrograms adds, for a system other than Linux, the pq5g that the compose runtime puts in its image too.
func (c *contents) addPrograms(system, arch string) (err error) {
	suffix := map[string]string{"windows": ".exe"}[system]
	sources, systems := map[string]string{"pq5g" + suffix: "pq5g-" + system + "-" + arch + suffix}, []string{system}
	if node := "pq5g-linux-" + arch; system != "linux" {
		sources[node], systems = node, append(systems, "linux")
	}
	c.programs = tree{}
	for name, source := range sources {
		data, err := os.ReadFile(filepath.Join("bin", source))
		if err != nil {
			return err
		}
		c.programs[name] = file{data, 0o755}
	}
	c.licences, err = licences(systems, arch)
	return err
}

// licences joins the licences and notices of Go and of the modules that are linked in.
func licences(systems []string, arch string) (file, error) {
	root, err := output(nil, "go", "env", "GOROOT")
	if err != nil {
		return file{}, err
	}
	folders := map[string]string{"Go": strings.TrimSpace(string(root))}
	for _, system := range systems {
		list, err := output([]string{"GOOS=" + system, "GOARCH=" + arch}, "go", "list", "-deps", "-f",
			"{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./cmd/pq5g")
		if err != nil {
			return file{}, err
		}
		for line := range strings.Lines(string(list)) {
			if module, folder, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
				folders[module] = folder
			}
		}
	}
	var all bytes.Buffer
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		text, err := licenceIn(folders[module])
		if err != nil {
			return file{}, err
		}
		fmt.Fprintf(&all, "======== %s\n\n%s", module, text)
	}
	return plain(all.Bytes()), nil
}

// licenceIn reads a module's top folder, and the folder licenses that some have in it.
func licenceIn(folder string) (all []byte, _ error) {
	module := os.DirFS(folder)
	top, _ := fs.Glob(module, "*") // only a pattern can be wrong
	below, _ := fs.Glob(module, "licenses/*")
	for _, name := range slices.Concat(top, below) {
		starts := func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(name), prefix) }
		if info, err := fs.Stat(module, name); err == nil && info.IsDir() || !slices.ContainsFunc([]string{"LICEN", "COPYING", "NOTICE"}, starts) {
			continue
		}
		text, err := fs.ReadFile(module, name)
		if err != nil {
			return nil, err
		}
		all = fmt.Appendf(all, "%s\n", text)
	}
	if all == nil {
		return []byte("Its top folder has no licence file.\n\n"), nil
	}
	return all, nil
}

func output(env []string, program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return printed, nil
}
