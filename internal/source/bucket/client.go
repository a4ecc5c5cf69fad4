package bucket

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Patient bounds a request whose answer is small. The transfer engine watches the others.
func Patient(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Minute)
}

// Client returns a client for an SDK. It follows no redirect, so that a
// credential goes only to the host it was given for.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     stored{transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// MetadataClient returns the client of every request to a cloud's metadata service.
func MetadataClient(creds source.Credentials, origins *http.Transport) *http.Client {
	client := Client(cmp.Or(creds.Metadata, origins))
	client.Timeout = 5 * time.Second // Outside a cloud, nothing answers.
	return client
}

// stored keeps net/http from decompressing an object that is stored with a Content-Encoding.
type stored struct{ next http.RoundTripper }

func (s stored) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Accept-Encoding") == "" {
		req = req.Clone(req.Context())
		req.Header.Set("Accept-Encoding", "identity")
	}
	resp, err := s.next.RoundTrip(req)
	if err != nil {
		return nil, &hostError{host: req.URL.Host, err: err}
	}
	// The SDKs would read a console or a login page as an empty list, and the page would then pass for the object.
	if req.Context().Value(listRequest{}) != nil && resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		resp.Body.Close()
		return nil, fault.Permanent(fault.Unsupported, "%s answers with a web page instead of a list of objects; check the endpoint", req.URL.Host)
	}
	return resp, nil
}

// listRequest marks the context of a request for a page of a list.
type listRequest struct{}

// hostError lets a message name the host without the rest of the URL.
type hostError struct {
	host string
	err  error
}

func (e *hostError) Error() string { return e.host + ": " + e.err.Error() }
func (e *hostError) Unwrap() error { return e.err }
