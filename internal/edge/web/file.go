package web

import (
	"context"
	"io"
	"mime"
	"net/http"
	"time"
)

// A file is the body of an answer. Writing it is under no limit but the client's patience.
type file struct {
	// name, unless empty, makes it a download.
	name, contentType string
	write             func(context.Context, io.Writer) error
}

func jsonFile(body []byte) file {
	return file{contentType: "application/json", write: func(_ context.Context, w io.Writer) error {
		_, err := w.Write(append(body, '\n'))
		return err
	}}
}

// A sender sets the header with the first bytes, so that a failure before them gets a status of its own.
type sender struct {
	file
	w     http.ResponseWriter
	begun bool
}

func (s *sender) Write(data []byte) (int, error) {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.contentType)
		if s.name != "" {
			s.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": s.name}))
		}
	}
	limitWriting(s.w)
	return s.w.Write(data)
}

// limitWriting keeps a client that stops reading from holding an answer in memory for good.
func limitWriting(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
}
