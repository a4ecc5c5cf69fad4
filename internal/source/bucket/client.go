package bucket

import (
	"cmp"
	"context"
	"net/http"
	"time"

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
	return resp, nil
}

// hostError lets a message name the host without the rest of the URL.
type hostError struct {
	host string
	err  error
}

func (e *hostError) Error() string { return e.host + ": " + e.err.Error() }
func (e *hostError) Unwrap() error { return e.err }
