package sbi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"pq5g/emulators/internal/h2"
)

// The media types of TS 29.500 5.4.
const (
	TypeJSON       = "application/json"
	TypeJSONPatch  = "application/json-patch+json"
	TypeMergePatch = "application/merge-patch+json"
	TypeHAL        = "application/3gppHal+json"
	TypeNAS        = "application/vnd.3gpp.5gnas"
	TypeNGAP       = "application/vnd.3gpp.ngap"
	TypeForm       = "application/x-www-form-urlencoded"
	typeProblem    = "application/problem+json"
	typeMultipart  = "multipart/related"
)

// maxBody bounds every request and response.
const maxBody = h2.MaxBody

var errTooLarge = fmt.Errorf("the body exceeds %d bytes", maxBody)

// Part is a binary part of a multipart message.
type Part struct {
	ID, Type string
	Data     []byte
}

// Ref points from the JSON part to a binary one.
type Ref struct {
	ContentID string `json:"contentId"`
}

// Body is a message to send. The zero value is an empty one.
type Body struct {
	JSON  any
	Type  string // of the JSON; TypeJSON if empty
	Parts []Part
	Form  url.Values // instead of all the above
}

// Attach adds a binary part.
func (b *Body) Attach(id, mediaType string, data []byte) *Ref {
	b.Parts = append(b.Parts, Part{id, mediaType, data})
	return &Ref{id}
}

func (b Body) encode() (data []byte, mediaType string, err error) {
	if b.Form != nil {
		return []byte(b.Form.Encode()), TypeForm, nil
	}
	if b.JSON == nil {
		return nil, "", nil
	}
	data, err = json.Marshal(b.JSON)
	if err != nil || len(b.Parts) == 0 {
		return data, cmp.Or(b.Type, TypeJSON), err
	}
	var buf bytes.Buffer
	w := multipart.NewWriter(&buf)
	for _, part := range append([]Part{{Type: TypeJSON, Data: data}}, b.Parts...) {
		header := textproto.MIMEHeader{"Content-Type": {part.Type}}
		if part.ID != "" {
			header.Set("Content-Id", part.ID)
		}
		content, err := w.CreatePart(header)
		if err != nil {
			return nil, "", err
		}
		if _, err := content.Write(part.Data); err != nil {
			return nil, "", err
		}
	}
	err = w.Close()
	return buf.Bytes(), mime.FormatMediaType(typeMultipart, map[string]string{"boundary": w.Boundary(), "type": TypeJSON}), err
}

// Content is a message that was received.
type Content struct {
	JSON  json.RawMessage
	parts map[string][]byte
}

func readContent(header http.Header, body io.Reader) (Content, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxBody+1))
	if err != nil {
		return Content{}, err
	}
	return parseContent(header.Get("Content-Type"), data)
}

func parseContent(contentType string, data []byte) (Content, error) {
	if len(data) > maxBody {
		return Content{}, errTooLarge
	}
	if mediaType, _, _ := strings.Cut(contentType, ";"); !strings.EqualFold(strings.TrimSpace(mediaType), typeMultipart) {
		return Content{JSON: data}, nil
	}
	_, params, _ := mime.ParseMediaType(contentType) // without a boundary the first part fails
	c := Content{parts: map[string][]byte{}}
	parts := multipart.NewReader(bytes.NewReader(data), params["boundary"])
	for first := true; ; first = false {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a message cut short
			return c, nil
		} else if err != nil {
			return Content{}, err
		}
		if data, err = io.ReadAll(part); err != nil {
			return Content{}, err
		}
		if first {
			c.JSON = data
		} else {
			c.parts[strings.Trim(part.Header.Get("Content-Id"), "<>")] = data
		}
	}
}

// Decode reads the JSON body into v.
func (c Content) Decode(v any) error {
	if err := json.Unmarshal(c.JSON, v); err != nil {
		return Problemf(http.StatusBadRequest, "INVALID_MSG_FORMAT", "%v", err)
	}
	return nil
}

// Part returns the part that ref points to, or nil.
func (c Content) Part(ref *Ref) []byte {
	if ref == nil {
		return nil
	}
	return c.parts[strings.Trim(ref.ContentID, "<>")]
}

// Problem is a ProblemDetails (TS 29.571 5.2.4.1).
type Problem struct {
	Title  string `json:"title,omitempty"`
	Status int    `json:"status"`
	Detail string `json:"detail,omitempty"`
	Cause  string `json:"cause,omitempty"`
}

// Problemf makes the error by which a handler refuses a request.
func Problemf(status int, cause, format string, args ...any) *Problem {
	return &Problem{http.StatusText(status), status, fmt.Sprintf(format, args...), cause}
}

// Incorrect refuses a request whose mandatory element is missing or wrong.
func Incorrect(format string, args ...any) *Problem {
	return Problemf(http.StatusBadRequest, "MANDATORY_IE_INCORRECT", format, args...)
}

func (p *Problem) Error() string {
	return fmt.Sprintf("%d %.100s: %.500s", p.Status, cmp.Or(p.Cause, http.StatusText(p.Status)), cmp.Or(p.Detail, "no detail"))
}

// Refusal is a peer's answer with a status that is no success.
type Refusal struct {
	Peer    Kind
	Problem Problem
	Content Content
}

func (r *Refusal) Error() string { return fmt.Sprintf("the %s answered %s", r.Peer, &r.Problem) }

// Status is the status with which a peer refused, or zero if err is no Refusal.
func Status(err error) int {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Problem.Status
	}
	return 0
}

// ProblemOf is the answer for a handler's error. A peer's "forbidden" and "not found" pass through.
func ProblemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if r, ok := errors.AsType[*Refusal](err); ok && (r.Problem.Status == http.StatusForbidden || r.Problem.Status == http.StatusNotFound) {
		return Problemf(r.Problem.Status, r.Problem.Cause, "%s", r.Problem.Detail)
	}
	return Problemf(http.StatusInternalServerError, "SYSTEM_FAILURE", "%v", err)
}
