package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/snapshot/git"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Origin reads a context that is no upload: a git repository, or a directory or an archive at any source.
type Origin struct {
	Source source.Source
	// Transport, which is a netguard's, and Credentials are for git.
	Transport   *http.Transport
	Credentials source.Credentials
	// Limits and IdleTimeout take their defaults where they are zero.
	Limits      config.Limits
	IdleTimeout time.Duration
	FileRoots   []string
	// Whole and Keep are those of [upload.Rules].
	Whole bool
	Keep  []string
	// Log and Progress may be nil.
	Log      func(line string)
	Progress func(done, total int64)
}

// Version is what a URI named when it was pinned.
type Version struct {
	// ID changes whenever the context might. It is empty if the origin cannot tell.
	ID string
	// Commit is for git, and Listing for a source.
	Commit  string
	Listing source.Listing
}

// For returns the origin with the rules that a build needs.
func (o Origin) For(b *spec.Build) Origin {
	rules := upload.RulesOf(b)
	o.Whole, o.Keep = rules.Whole, rules.Keep
	return o
}

// IsGit reports whether a URI names a git repository.
func IsGit(uri string) bool { return git.Takes(uri) }

// PinnedURI returns a git URL at a commit, and any other URI as it is.
func PinnedURI(uri, commit string) string {
	if commit == "" || !IsGit(uri) {
		return uri
	}
	return git.At(uri, commit)
}

// Pin asks the origin what a URI names now, without fetching it.
func (o Origin) Pin(ctx context.Context, uri string) (Version, error) {
	o = o.withDefaults()
	if IsGit(uri) {
		remote, err := o.remote(uri)
		if err != nil {
			return Version{}, err
		}
		commit, err := remote.Pin(ctx)
		if err != nil {
			return Version{}, err
		}
		return Version{ID: o.id(remote.Name(), commit, remote.Subdir), Commit: commit}, nil
	}
	if dir, err := o.directory(uri); dir != "" || err != nil {
		return Version{}, err
	}
	listing, err := o.Source.Resolve(ctx, uri)
	if err != nil {
		return Version{}, err
	}
	if listing.Bytes() > o.Limits.UploadBytes {
		return Version{}, fault.Permanent(fault.LimitExceeded, "the build context %s is larger than %s (limits.uploadBytes); name its large files in models instead",
			source.Redact(uri), humanize.IBytes(uint64(o.Limits.UploadBytes)))
	}
	for _, f := range listing.Files {
		// A date has whole seconds, and a build tool may well fix it.
		if _, err := http.ParseTime(f.Version); !f.Exact() || err == nil && f.Checksum == "" {
			return Version{Listing: listing}, nil
		}
	}
	return Version{ID: o.id(uri, listing.Digest()), Listing: listing}, nil
}

// Fetch gets the pinned version, without what its ignore rules name. The caller closes the bundle.
func (o Origin) Fetch(ctx context.Context, uri string, v Version) (*upload.Bundle, error) {
	o = o.withDefaults()
	name, rules := source.Redact(uri), upload.Rules{Whole: o.Whole, Keep: o.Keep, Confined: true}
	if dir, err := o.directory(uri); err != nil {
		return nil, err
	} else if dir != "" {
		return rules.Scan(dir, name, o.Limits)
	}
	return inScratch(func(scratch *upload.Scratch) (*upload.Bundle, error) {
		if !IsGit(uri) {
			dir, err := o.download(ctx, uri, v.Listing, scratch)
			if err != nil {
				return nil, err
			}
			return rules.ScanScratch(scratch, dir, name, o.Limits)
		}
		remote, err := o.remote(uri)
		if err != nil {
			return nil, err
		}
		checkout, err := remote.Fetch(ctx, v.Commit, scratch.Path)
		if err != nil {
			return nil, err
		}
		rules.Unusable = checkout.Unusable
		return rules.ScanScratch(scratch, checkout.Dir, name, o.Limits)
	})
}

func (o Origin) withDefaults() Origin {
	defaults := config.Default()
	o.IdleTimeout = cmp.Or(o.IdleTimeout, defaults.Sources.IdleTimeout)
	l := &o.Limits
	l.ModelFiles, l.UploadBytes = cmp.Or(l.ModelFiles, defaults.Limits.ModelFiles), cmp.Or(l.UploadBytes, defaults.Limits.UploadBytes)
	if l.UnpackRatio == 0 && l.UnpackBytes == 0 {
		l.UnpackRatio, l.UnpackBytes = defaults.Limits.UnpackRatio, defaults.Limits.UnpackBytes
	}
	if o.Log == nil {
		o.Log = func(string) {}
	}
	return o
}

// id covers the rules too, since they decide what the same files become.
func (o Origin) id(parts ...string) string {
	return verify.Digest(fmt.Appendf(nil, "%q %t %q", parts, o.Whole, o.Keep))
}

func (o Origin) remote(uri string) (git.Remote, error) {
	address, err := git.Parse(uri)
	return git.Remote{
		Address: address, Transport: o.Transport, Credentials: o.Credentials, Limits: o.Limits, IdleTimeout: o.IdleTimeout, Log: o.Log,
	}, err
}

// directory is where a file:// directory is, else "". It is read in place, since its source would follow its links.
func (o Origin) directory(uri string) (string, error) {
	if !strings.HasPrefix(strings.ToLower(uri), "file://") {
		return "", nil
	}
	return file.Directory(o.FileRoots, uri)
}

// download returns the directory that holds a source's files, or those of its one archive.
func (o Origin) download(ctx context.Context, uri string, listing source.Listing, scratch *upload.Scratch) (string, error) {
	dir := filepath.Join(scratch.Path, "fetched")
	engine := transfer.Engine{Source: o.Source, IdleTimeout: o.IdleTimeout, Limits: o.Limits, Progress: o.Progress, Log: o.Log}
	result, err := engine.Fetch(ctx, transfer.Request{URI: uri, Listing: listing}, dir, nil)
	if err != nil || result.Files > 1 {
		return dir, err
	}
	var only string
	err = filepath.WalkDir(dir, func(at string, _ fs.DirEntry, err error) error {
		only = at
		return err
	})
	// A URI that names a file must name an archive, so that a login page does not pass for a context.
	if err != nil || !archive.Is(only) && !names(uri, filepath.Base(only)) {
		return dir, err
	}
	defer os.RemoveAll(dir)
	return extract(ctx, only, source.Redact(uri), scratch, o.Limits)
}

// names reports whether a URI ends in a file's name.
func names(uri, file string) bool {
	uri = source.Redact(uri)
	if unescaped, err := url.PathUnescape(uri); err == nil {
		uri = unescaped
	}
	return !strings.HasSuffix(uri, "/") && path.Base(uri) == file
}
