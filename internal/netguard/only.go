package netguard

import (
	"net/http"
	"net/url"
)

// Only returns a copy of a guard's transport that sends no request, and follows no redirect, to a URL that admit refuses.
func Only(transport *http.Transport, admit func(*url.URL) error) *http.Transport {
	narrowed := transport.Clone()
	// Unlike a dial, this runs for every request, proxied or not, and stays in the copies that sources make.
	narrowed.Proxy = func(req *http.Request) (*url.URL, error) {
		if err := admit(req.URL); err != nil {
			return nil, err
		}
		return transport.Proxy(req)
	}
	return narrowed
}
