package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/suggest"
	"pq5g/validator"
)

// validationOutput is validate's --format, --out and --overwrite.
type validationOutput struct {
	formats   []validator.Format
	format    string
	out       []string
	overwrite bool

	stdout validator.Format
	files  []outputFile
}

type outputFile struct {
	path   string
	format validator.Format
}

func validationOutputFlags(cmd *cobra.Command, text func(io.Writer, *document.Validation) error) *validationOutput {
	o := &validationOutput{formats: append([]validator.Format{
		{Name: string(formatText), Extensions: []string{".txt"}, Write: text},
		{Name: string(formatJSON), Extensions: []string{".json"}, Write: writeValidationJSON},
	}, validator.Formats()...)}
	flags := cmd.Flags()
	flags.StringVar(&o.format, "format", string(formatText), "`name` of what to print on standard output: "+strings.Join(o.names(), ", "))
	flags.StringArrayVar(&o.out, "out", nil, "also write this `file`, in the format of its extension or as FORMAT=FILE; may be repeated")
	completeFlag(cmd, "format", oneOf(o.names()...))
	flags.BoolVar(&o.overwrite, "overwrite", false, "let --out replace a file")
	return o
}

func (o *validationOutput) names() (names []string) {
	for _, f := range o.formats {
		names = append(names, f.Name)
	}
	return names
}

func (o *validationOutput) named(name string) (validator.Format, error) {
	if i := slices.Index(o.names(), strings.ToLower(name)); i >= 0 {
		return o.formats[i], nil
	}
	return validator.Format{}, suggest.Unknown("format", name, o.names())
}

// prepare finds what is wrong with the flags before anything is sent.
func (o *validationOutput) prepare(cmd *cobra.Command) (err error) {
	if o.stdout, err = o.named(o.format); err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	inputs := inputFiles(cmd)
	for _, value := range o.out {
		file, err := o.parse(value)
		if err == nil {
			err = o.checkPath(file.path, inputs)
		}
		if err != nil {
			return fault.BadInputf("--out %s: %w", value, err)
		}
		o.files = append(o.files, file)
	}
	return nil
}

// inputFiles are the values of the flags whose usage calls them a file, but for --out.
func inputFiles(cmd *cobra.Command) (files []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(f); kind != "file" || f.Name == "out" {
			return
		}
		files = append(files, valuesOf(f)...)
	})
	return files
}

func (o *validationOutput) parse(value string) (file outputFile, err error) {
	if name, path, ok := strings.Cut(value, "="); ok && !strings.ContainsAny(name, "./") {
		if file.format, err = o.named(name); err == nil && path == "" {
			err = errors.New("no file is named")
		}
		value = path
	} else {
		longest := 0 // .cdx.json is not .json
		for _, f := range o.formats {
			for _, extension := range f.Extensions {
				if strings.HasSuffix(strings.ToLower(value), extension) && len(extension) > longest {
					file.format, longest = f, len(extension)
				}
			}
		}
		if longest == 0 {
			err = fmt.Errorf("the extension names no format; write FORMAT=FILE, with one of %s", strings.Join(o.names(), ", "))
		}
	}
	if err == nil {
		file.path, err = filepath.Abs(value)
	}
	return file, err
}

func (o *validationOutput) checkPath(path string, inputs []string) error {
	existing, err := os.Lstat(path)
	isInput := func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(info, existing)
	}
	switch {
	case slices.ContainsFunc(o.files, func(f outputFile) bool { return f.path == path }):
		return errors.New("the file is named twice")
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !existing.Mode().IsRegular():
		return errors.New("it exists, and is not a plain file")
	case slices.ContainsFunc(inputs, isInput):
		return errors.New("this run reads that file")
	case !o.overwrite:
		return errors.New("the file exists; --overwrite replaces it")
	}
	trial, err := createBeside(path)
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func createBeside(path string) (*os.File, error) {
	return os.OpenFile(filepath.Join(filepath.Dir(path), ".pq5g-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// emit writes the files first, which a closed pipe then cannot keep from being written. An interrupted run writes none.
func (o *validationOutput) emit(cmd *cobra.Command, doc *document.Validation) error {
	var errs []error
	for _, file := range o.files {
		if cmd.Context().Err() == nil {
			errs = append(errs, file.write(doc))
		}
	}
	return fault.Wrap(fault.CouldNotRun, errors.Join(append(errs, writeBuffered(cmd.OutOrStdout(), o.stdout, doc))...))
}

// write puts the file in its place only once it is whole.
func (f outputFile) write(doc *document.Validation) error {
	temporary, err := createBeside(f.path)
	if err != nil {
		return err
	}
	if err = errors.Join(writeBuffered(temporary, f.format, doc), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), f.path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", f.path, err), os.Remove(temporary.Name()))
	}
	return nil
}

func writeBuffered(w io.Writer, f validator.Format, doc *document.Validation) error {
	buffer := bufio.NewWriter(w)
	return errors.Join(f.Write(buffer, doc), buffer.Flush())
}
