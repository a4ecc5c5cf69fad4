package registry

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/slipway-ml/slipway/internal/fault"
)

// urlText matches whole URLs: a registry may redirect to one that is signed.
var urlText = regexp.MustCompile(`https?://[^\s"]+|\?[^\s"]+`)

// classify turns a failed exchange into a fault whose text holds no URL.
func (r repository) classify(err error) *fault.Error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return fault.Of(known)
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return r.classifyStatus(refusal)
	}
	host := r.name.RegistryStr()
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fault.Transient(r.outage, "the registry %s answered in plain HTTP: %s", host, r.plainHint)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fault.Transient(r.outage, "the certificate of the registry %s is from an unknown authority: name its CA bundle in SSL_CERT_FILE", host)
	}
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	return fault.Transient(r.outage, "the registry %s is unavailable: %s", host, urlText.ReplaceAllString(err.Error(), "..."))
}

func (r repository) classifyStatus(refusal *transport.Error) *fault.Error {
	code := refusal.StatusCode
	said := fmt.Sprintf("%d %s", code, http.StatusText(code))
	var diagnosis transport.ErrorCode
	if len(refusal.Errors) > 0 {
		diagnosis = refusal.Errors[0].Code
		said += fmt.Sprintf(", %.200s", urlText.ReplaceAllString(refusal.Errors[0].Message, "..."))
	}
	switch {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fault.Permanent(fault.RegistryDenied, "access to %s was denied (%s)", r.name, said)
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusTooManyRequests,
		// A registry that restarts forgets the uploads in progress.
		diagnosis == transport.BlobUploadUnknownErrorCode, diagnosis == transport.BlobUploadInvalidErrorCode,
		// What is sent was checked on its way. Distribution says this when two clients write the same blob at once.
		diagnosis == transport.DigestInvalidErrorCode:
		return fault.Transient(r.outage, "the registry %s is unavailable (%s)", r.name.RegistryStr(), said)
	case code == http.StatusNotFound:
		return fault.Permanent(fault.ImageNotFound, "the repository %s was not found (%s): check the name, and that it exists", r.name, said)
	}
	return fault.Permanent(fault.InvalidImage, "the registry refused a request for %s (%s)", r.name, said)
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// classifiedBody classifies the failures that come after a response has begun.
type classifiedBody struct {
	io.ReadCloser
	ctx  context.Context
	repo repository
}

func (b classifiedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil, err == io.EOF:
		return n, err
	case b.ctx.Err() != nil:
		return n, context.Cause(b.ctx)
	}
	return n, b.repo.classify(err)
}
