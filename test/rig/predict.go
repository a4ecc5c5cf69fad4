package rig

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"
)

// postPredict sends a body to a server's /predict, on a connection of its own.
func postPredict(url, host, contentType string, body []byte) (status string, answer []byte, err error) {
	req, err := http.NewRequest(http.MethodPost, strings.TrimSuffix(url, "/")+"/predict", bytes.NewReader(body))
	if err != nil {
		return "", nil, err
	}
	req.Host, req.Close = host, true
	req.Header.Set("Content-Type", contentType)
	resp, err := (&http.Client{Timeout: 30 * time.Second}).Do(req)
	if err != nil {
		return "", nil, err
	}
	defer resp.Body.Close()
	answer, _ = io.ReadAll(resp.Body) // A part of it does not parse.
	return resp.Status, answer, nil
}
