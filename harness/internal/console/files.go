package console

import (
	"archive/zip"
	"cmp"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"

	"pq5g/harness/internal/results"
)

// mediaType does not ask the host's tables, which differ.
func mediaType(name string) string {
	const text = "text/plain; charset=utf-8"
	return cmp.Or(map[string]string{
		".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
		".json": jsonMedia, ".svg": "image/svg+xml", ".png": "image/png",
		".csv": text, ".jsonl": text, ".log": text, ".txt": text, ".md": text, ".tex": text, "": text,
	}[path.Ext(name)], "application/octet-stream")
}

func (c *console) serveKeyedFile(w http.ResponseWriter, r *http.Request) error {
	if !same(r.PathValue("key"), c.guard.fileKey(r.PathValue("run"))) {
		return refuse(http.StatusUnauthorized, "this link is not for that run, or is from before the console's restart")
	}
	return c.serveFile(w, r)
}

func (c *console) serveFile(w http.ResponseWriter, r *http.Request) error {
	dir, err := c.folder.open(r.PathValue("run"))
	if err != nil {
		return err
	}
	defer dir.Close()
	name := r.PathValue("file")
	info, err := fs.Stat(dir.FS(), name)
	if err != nil || !info.Mode().IsRegular() {
		return refuse(http.StatusNotFound, "the run has no file %.200q", name)
	}
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	media := mediaType(name)
	if path.Ext(name) == ".js" { // or the page's own policy would allow it as a script
		media = mediaType(".txt")
	}
	w.Header().Set("Content-Type", media)
	http.ServeContent(w, r, "", info.ModTime(), file)
	return nil
}

func (c *console) serveArchive(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("run")
	dir, err := c.folder.open(id)
	if err != nil {
		return err
	}
	defer dir.Close()
	files, err := dir.Files(".")
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", zipMedia)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": id + ".zip"}))
	archive := zip.NewWriter(w)
	for _, name := range files {
		if err := addToArchive(archive, dir, id, name); err != nil {
			panic(http.ErrAbortHandler) // the status has gone out, and half an archive must not pass for a whole one
		}
	}
	_ = archive.Close() // the client has gone
	return nil
}

func addToArchive(archive *zip.Writer, dir results.Dir, id, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: id + "/" + name, Method: zip.Deflate, Modified: info.ModTime()}
	if path.Ext(name) == ".pcap" { // mostly ciphertext
		header.Method = zip.Store
	}
	w, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(w, file)
	}
	return err
}
