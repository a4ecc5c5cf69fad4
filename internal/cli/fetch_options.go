package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var sha256Digest = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

type fetchOptions struct {
	include, exclude []string
	sha256, digest   string
	unpack           bool
	store            string
	idleTimeout      time.Duration

	// These are for init containers.
	listing, report string
	plainHTTP       bool
}

func (o *fetchOptions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.include, "include", nil, "keep only the files that match this `GLOB`; can repeat")
	flags.StringArrayVar(&o.exclude, "exclude", nil, "drop the files that match this `GLOB`; can repeat")
	flags.StringVar(&o.sha256, "sha256", "", "fail unless the single file or archive has this checksum, in `HEX`")
	flags.StringVar(&o.digest, "digest", "", "fail unless the model has this `DIGEST`, as status and fetch print it")
	flags.BoolVar(&o.unpack, "unpack", false, "extract the single archive")
	flags.StringVar(&o.store, "store", "", "keep the files in this `DIR`, and fetch only what it lacks")
	flags.DurationVar(&o.idleTimeout, "idle-timeout", config.Default().Sources.IdleTimeout, "reconnect after the origin is silent for this `DURATION`")
	flags.StringVar(&o.listing, "listing", "", "fetch the pinned listing at `REPOSITORY@DIGEST`")
	flags.BoolVar(&o.plainHTTP, "plain-http", false, "the listing's registry has no TLS")
	flags.StringVar(&o.report, "report", "", "on failure, write the reason to this `FILE`")
	for _, name := range []string{"listing", "plain-http", "report"} {
		flags.Lookup(name).Hidden = true
	}
}

func (o fetchOptions) check() error {
	switch {
	case o.sha256 != "" && !sha256Digest.MatchString("sha256:"+o.sha256):
		return errors.New("--sha256 takes 64 hex digits")
	case o.digest != "" && !sha256Digest.MatchString(o.digest):
		return errors.New("--digest takes sha256: and 64 hex digits")
	case o.idleTimeout <= 0:
		return errors.New("--idle-timeout must be more than 0")
	}
	for _, glob := range slices.Concat(o.include, o.exclude) {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%q is not a valid glob", glob)
		}
	}
	return nil
}

// artifacts opens the repository of --listing, and returns the listing's digest. It is nil without that flag.
func (o fetchOptions) artifacts() (*registry.Artifacts, string, error) {
	if o.listing == "" {
		return nil, "", nil
	}
	repository, digest, _ := strings.Cut(o.listing, "@")
	if !sha256Digest.MatchString(digest) {
		return nil, "", fault.Permanent(fault.InvalidRequest, "--listing takes REPOSITORY@sha256:HEX")
	}
	artifacts, err := registry.OpenArtifacts(repository, o.plainHTTP)
	return artifacts, digest, err
}

// fetchURI turns a local path into a URI, and refuses one that no source could read.
func fetchURI(arg string, sources source.Set) (string, error) {
	if spec.IsLocalPath(arg) && !strings.Contains(arg, "://") {
		path, err := filepath.Abs(arg)
		return (&url.URL{Scheme: "file", Path: path}).String(), err
	}
	scheme, rest, _ := strings.Cut(arg, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case sources[scheme] == nil:
		return "", fault.Permanent(fault.Unsupported, "fetch does not read %s://; give a local path or one of %s://",
			scheme, strings.Join(slices.Sorted(maps.Keys(sources)), "://, "))
	case scheme == "file" && !strings.HasPrefix(strings.TrimPrefix(rest, "localhost"), "/"):
		return "", fault.Permanent(fault.InvalidSource, "a file URI needs an absolute path, as in file:///data/model")
	case scheme == "http" || scheme == "https":
		// The URL is not repeated: a password in a malformed one could be anywhere.
		if u, err := url.Parse(arg); err != nil || u.Hostname() == "" {
			return "", fault.Permanent(fault.InvalidSource, "the URI is not a valid URL, such as https://host/path/model.bin")
		}
	}
	return arg, nil
}
