package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway-ml/slipway/internal/fault"
)

const headersSuffix = "-headers"

// do sends a request with the headers that the credentials hold for its host.
func (s origin) do(ctx context.Context, method string, u *url.URL, byteRange string) (*http.Response, error) {
	variable := s.headersVariable(u)
	private, ok := parseHeaders(s.credentials.Get(variable))
	if !ok {
		return nil, fault.Permanent(fault.InvalidSource,
			`the headers for %s are neither a JSON object of strings nor "Name: value" lines; %s`, nameOf(u), s.credentials.Advice(variable))
	}
	return s.Do(ctx, Request{Name: nameOf(u), Method: method, URL: u, Range: byteRange, Private: private})
}

// headersVariable prefers the variable for the URL's port to the one for its whole host.
func (s origin) headersVariable(u *url.URL) string {
	for _, host := range []string{hostPort(u), u.Hostname()} {
		for _, variable := range []string{host + headersSuffix, strings.ToLower(host) + headersSuffix} {
			if s.credentials.Get(variable) != "" {
				return variable
			}
		}
	}
	return strings.ToLower(u.Hostname()) + headersSuffix
}

// parseHeaders gives no cause, since any part of the text may be secret.
func parseHeaders(text string) (http.Header, bool) {
	fields := map[string]string{}
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") {
		if json.Unmarshal([]byte(text), &fields) != nil {
			return nil, false
		}
	} else {
		for line := range strings.Lines(text) {
			if name, value, ok := strings.Cut(line, ":"); ok {
				fields[name] = value
			} else if strings.TrimSpace(line) != "" {
				return nil, false
			}
		}
	}
	header := http.Header{}
	for name, value := range fields {
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, false
		}
		header.Set(name, value)
	}
	return header, true
}

// advise ends a refusal with what would help. Other errors, and nil, pass.
func (s origin) advise(u *url.URL, err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Reason == fault.SourceDenied {
		return fault.Permanent(fault.SourceDenied, "%w; if it needs headers, %s", err, s.credentials.Advice(s.headersVariable(u)))
	}
	return err
}
