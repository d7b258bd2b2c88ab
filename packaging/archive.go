package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

func tarOf(t tree, when time.Time) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressor)
	for _, name := range t.sorted() {
		// The type follows from the name's last slash.
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: int64(t.mode(name).Perm()), Size: int64(len(t[name].data)), ModTime: when}); err != nil {
			return nil, err
		}
		if _, err := w.Write(t[name].data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return packed.Bytes(), err
}

func zipOf(t tree, when time.Time) ([]byte, error) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range t.sorted() {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: when}
		header.SetMode(t.mode(name))
		entry, err := w.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(t[name].data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}
