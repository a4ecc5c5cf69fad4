package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

const (
	service = "git-upload-pack"
	// maxAdvertisedBytes has room for two million refs.
	maxAdvertisedBytes = 128 << 20
)

// Remote is a repository, and the means to read it. The requests are its own, not
// go-git's, so that redirects, logins and errors obey the same rules as a model's.
type Remote struct {
	Address
	Transport   http.RoundTripper
	Credentials source.Credentials
	Limits      config.Limits
	IdleTimeout time.Duration
	Log         func(line string)
}

// advertisement is a server's first answer.
type advertisement struct {
	// base is where redirects led.
	base *url.URL
	// refs has an annotated tag's commit under NAME^{}.
	refs         map[string]string
	capabilities []string
}

// Pin returns the commit that the ref names now.
func (r Remote) Pin(ctx context.Context) (string, error) {
	ad, err := r.advertised(ctx)
	if err != nil {
		return "", err
	}
	if fullCommit.MatchString(r.Ref) {
		return strings.ToLower(r.Ref), nil
	}
	for _, name := range r.candidates() {
		if commit := cmp.Or(ad.refs[name+"^{}"], ad.refs[name]); commit != "" {
			return commit, nil
		}
	}
	if r.Ref == "HEAD" {
		return "", fault.Permanent(fault.SourceNotFound, "%s is empty, or has no default branch; name one after #", r.Name())
	}
	return "", fault.Permanent(fault.SourceNotFound, "%s has no branch or tag %.200q; name one, or a commit by all of its 40 digits", r.Name(), r.Ref)
}

// candidates put a branch before a tag of the same name.
func (r Remote) candidates() []string {
	return []string{r.Ref, "refs/heads/" + r.Ref, "refs/tags/" + r.Ref, "refs/" + r.Ref}
}

func (r Remote) advertised(ctx context.Context) (advertisement, error) {
	u := r.URL.JoinPath("/info/refs")
	u.RawQuery = "service=" + service
	resp, err := r.do(ctx, web.Request{Method: http.MethodGet, URL: u, Private: http.Header{}})
	if err != nil {
		return advertisement{}, err
	}
	defer resp.Body.Close()
	base := *resp.Request.URL
	var found bool
	base.Path, found = strings.CutSuffix(base.Path, "/info/refs")
	base.RawPath, base.RawQuery = strings.TrimSuffix(base.RawPath, "/info/refs"), ""
	if !found || !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/x-"+service+"-advertisement") {
		return advertisement{}, fault.Permanent(fault.InvalidSource,
			"%s does not answer as a git server does over smart HTTP; give the URL that git clones, and if that needs a login, %s", r.Name(), r.advice())
	}
	ad := advertisement{base: &base, refs: map[string]string{}}
	lines := pktline.NewScanner(bufio.NewReader(io.LimitReader(resp.Body, maxAdvertisedBytes)))
	// The refs end with a flush, and so does the line that names the service, where there is one.
	for announced := false; lines.Scan(); {
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		hash, name, _ := strings.Cut(line, " ")
		switch {
		case line == "" && !announced:
			return ad, nil
		case line == "" || hash == "#":
			announced = line != ""
		case len(hash) == 64:
			return advertisement{}, fault.Permanent(fault.Unsupported, "%s names its objects by SHA-256, which is not read; give an archive of it", r.Name())
		case fullCommit.MatchString(hash) && name != "capabilities^{}":
			ad.refs[name] = strings.ToLower(hash)
		}
		ad.capabilities = append(ad.capabilities, strings.Fields(capabilities)...)
	}
	if refusal, ok := errors.AsType[*pktline.ErrorLine](lines.Err()); ok {
		return advertisement{}, fault.Permanent(fault.SourceDenied, "%s refuses: %.200q", r.Name(), refusal.Text)
	}
	return advertisement{}, r.broken(ctx, cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

// do returns an answer of 200, whose body fails once it is silent for the idle timeout.
func (r Remote) do(ctx context.Context, req web.Request) (*http.Response, error) {
	req.Name = r.Name()
	if login := r.authorization(r.Credentials); login != "" && web.SameOrigin(req.URL, r.URL) {
		req.Private.Set("Authorization", login)
	}
	// Some forges speak the protocol only to an agent of this form.
	req.Public = http.Header{"User-Agent": {"git/2 (slipway)"}}
	resp, err := web.NewClient(r.Transport).Do(ctx, req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		resp.Body = web.Impatient(resp.Body, r.IdleTimeout)
		return resp, nil
	}
	web.Discard(resp)
	switch code := resp.StatusCode; {
	case (code == http.StatusUnauthorized || code == http.StatusForbidden) && !web.SameOrigin(resp.Request.URL, r.URL):
		return nil, fault.Permanent(fault.SourceDenied, "%s has moved to %s, which wants a login, and none follows a redirect; give the new URL", r.Name(), resp.Request.URL.Host)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return nil, fault.Permanent(fault.SourceDenied, "%s answers %d %s; check the URL, and %s", r.Name(), code, http.StatusText(code), r.advice())
	case code == http.StatusNotFound:
		return nil, fault.Permanent(fault.SourceNotFound, "%s answers 404 Not Found; check the URL, and if it is private, %s", r.Name(), r.advice())
	}
	return nil, web.StatusFault(r.Name(), resp)
}

func (r Remote) advice() string {
	what := "GIT_TOKEN, or GIT_USERNAME and GIT_PASSWORD,"
	if r.Credentials.Ambient || r.Credentials.Get(HostVariable) != "" {
		what += " with " + HostVariable + "=" + strings.TrimPrefix(r.URL.Scheme+"://"+r.URL.Host, "https://")
	}
	return r.Credentials.Advice(what)
}

// broken classifies an answer that could not be read to its end.
func (r Remote) broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, classified := errors.AsType[*fault.Error](err); classified {
		return err
	}
	return fault.Transient(fault.SourceUnavailable, "%s sent a broken answer: %.200s", r.Name(), err)
}
