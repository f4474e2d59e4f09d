package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/walfeed/walfeed/connector/worker"
)

// statusError is also the body of every error reply.
type statusError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *statusError) Error() string { return e.Message }

// Errorf returns an error that is sent with the given status code.
func Errorf(code int, format string, arguments ...any) error {
	return &statusError{code, fmt.Sprintf(format, arguments...)}
}

func writeError(w http.ResponseWriter, err error) {
	reply := &statusError{http.StatusInternalServerError, err.Error()}
	switch {
	case errors.As(err, &reply):
	case errors.Is(err, worker.ErrInvalid):
		reply.Code = http.StatusBadRequest
	case errors.Is(err, worker.ErrForbidden):
		reply.Code = http.StatusForbidden
	case errors.Is(err, worker.ErrNotFound):
		reply.Code = http.StatusNotFound
	case errors.Is(err, worker.ErrConflict):
		reply.Code = http.StatusConflict
	case errors.Is(err, context.DeadlineExceeded):
		reply.Message = "Request timed out: " + reply.Message
	}
	_ = Reply(w, reply.Code, statusError{reply.Code, worker.HideSalts(reply.Message)})
}

// Reply sends a value as JSON.
func Reply[V any](w http.ResponseWriter, code int, value V) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(bytes.TrimSpace(body.Bytes())) // the caller has gone
	return nil
}

// replyEmpty sends only a status code, unless there is an error to send.
func replyEmpty(w http.ResponseWriter, code int, err error) error {
	if err == nil {
		w.WriteHeader(code)
	}
	return err
}

// bufferBody reads the body within the limits, and keeps it for r.GetBody, so
// that the request can be sent on to another worker more than once.
func bufferBody(w http.ResponseWriter, r *http.Request) error {
	tooLarge := Errorf(http.StatusRequestEntityTooLarge, "The request's body is larger than %d KiB", maxBodyBytes>>10)
	if r.ContentLength > maxBodyBytes {
		return tooLarge
	}
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(readTimeout)) // every connection of net/http has one
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, exceeded := errors.AsType[*http.MaxBytesError](err); exceeded {
		return tooLarge
	} else if err != nil {
		return Errorf(http.StatusRequestTimeout, "The request's body did not arrive within %s", readTimeout)
	}
	_ = controller.SetReadDeadline(time.Time{})
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.ContentLength, r.TransferEncoding = int64(len(body)), nil
	r.Body, err = r.GetBody()
	return err
}

// Decode reads a JSON body into a value, and refuses fields that it lacks.
func Decode[V any](r *http.Request, into *V) error {
	if given := r.Header.Get("Content-Type"); given != "" {
		if kind, _, _ := mime.ParseMediaType(given); kind != "application/json" {
			return Errorf(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type: send Content-Type: application/json")
		}
	}
	text, err := io.ReadAll(transform.NewReader(r.Body, unicode.BOMOverride(transform.Nop)))
	if err != nil || !utf8.Valid(text) {
		return Errorf(http.StatusBadRequest, "The request's body is not UTF-8 text")
	}
	if err = json.Unmarshal(text, new(json.RawMessage)); err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Errorf(http.StatusBadRequest, "The request's body has a JSON %s where none belongs, at byte %d", mismatch.Value, mismatch.Offset)
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Errorf(http.StatusBadRequest, "The request's body is not valid JSON: %v, at byte %d", err, syntax.Offset)
	} else if err != nil {
		return Errorf(http.StatusBadRequest, "The request's body is not of the form that this endpoint takes: %v", err)
	}
	return nil
}
