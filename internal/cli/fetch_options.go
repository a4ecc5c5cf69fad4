package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/credentials"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/builtin"
	"github.com/slipway-ml/slipway/internal/source/oci"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var sha256Digest = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

type fetchOptions struct {
	uri, dir         string
	include, exclude []string
	sha256, digest   string
	unpack           bool
	layout, store    string
	idleTimeout      time.Duration
	idleTimeoutGiven bool

	// These are for init containers and Jobs.
	secrets, settings     []string
	listing, pin, report  string
	known                 string
	plainHTTP, probe, job bool
	push                  pushOptions
}

func (o *fetchOptions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.include, "include", nil, "keep only the files that match this `GLOB`; can repeat")
	flags.StringArrayVar(&o.exclude, "exclude", nil, "drop the files that match this `GLOB`; can repeat")
	flags.StringVar(&o.sha256, "sha256", "", "fail unless the single file or archive has this checksum, in `HEX`")
	flags.StringVar(&o.digest, "digest", "", "fail unless the model has this `DIGEST`, as status and fetch print it")
	flags.BoolVar(&o.unpack, "unpack", false, "extract the single archive")
	flags.StringVar(&o.layout, "layout", "", "arrange an hf:// model in this `LAYOUT`: hub-cache or hub-cache-entry")
	flags.StringVar(&o.store, "store", "", "keep the files in this `DIR`, and fetch only what it lacks")
	flags.DurationVar(&o.idleTimeout, "idle-timeout", config.Default().Sources.IdleTimeout, "reconnect after the origin is silent for this `DURATION`")

	flags.StringArrayVar(&o.secrets, "secret", nil, "take credentials from the Secret that is mounted at `DIR`; can repeat")
	flags.StringArrayVar(&o.settings, "setting", nil, "a `NAME=VALUE` that an annotation stands for; can repeat")
	flags.StringVar(&o.listing, "listing", "", "fetch the pinned listing at `REPOSITORY@DIGEST`")
	flags.StringVar(&o.pin, "pin", "", "only pin the URI, and store its listing in this `REPOSITORY`")
	flags.StringVar(&o.known, "known", "", "the `DIGEST` that this very listing is known to give; if the store has it, fetch nothing")
	flags.BoolVar(&o.probe, "probe", false, "only ask whether the origin still serves the listing")
	flags.BoolVar(&o.plainHTTP, "plain-http", false, "the listing's registry has no TLS")
	flags.StringVar(&o.report, "report", "", "on failure, write the reason to this `FILE`")
	flags.BoolVar(&o.job, "job", false, "print progress and the outcome as lines of JSON")
	for _, name := range []string{"secret", "setting", "listing", "pin", "known", "probe", "plain-http", "report", "job"} {
		flags.Lookup(name).Hidden = true
	}
	o.push.register(flags)
}

func (o fetchOptions) check() error {
	_, listingDigest, _ := strings.Cut(o.listing, "@")
	switch {
	case o.sha256 != "" && !sha256Digest.MatchString("sha256:"+o.sha256):
		return errors.New("--sha256 takes 64 hex digits")
	case o.digest != "" && !sha256Digest.MatchString(o.digest):
		return errors.New("--digest takes sha256: and 64 hex digits")
	case o.idleTimeout <= 0:
		return errors.New("--idle-timeout must be more than 0")
	case o.layout != "" && spec.Layout(o.layout) != spec.LayoutHubCache && spec.Layout(o.layout) != spec.LayoutHubCacheEntry:
		return fmt.Errorf("--layout takes %s or %s", spec.LayoutHubCache, spec.LayoutHubCacheEntry)
	case o.layout != "" && (o.unpack || !strings.HasPrefix(strings.ToLower(o.uri), "hf://")):
		return fmt.Errorf("--layout %s is for an hf:// model, with no --unpack", o.layout)
	case o.listing != "" && !sha256Digest.MatchString(listingDigest):
		return errors.New("--listing takes REPOSITORY@sha256:HEX")
	case o.pin != "" && (o.listing != "" || o.probe):
		return errors.New("--pin goes with neither --listing nor --probe")
	case (o.pin != "" || o.probe) && (!o.job || o.dir != "" || o.store != ""):
		return errors.New("--pin and --probe need --job, and take neither a DIR nor --store")
	case o.push.repository != "" && (!o.job || o.listing == "" || o.probe || o.dir != "" || o.store != ""):
		return errors.New("--push needs --job and --listing, and takes no DIR, --store or --probe")
	case slices.ContainsFunc(o.settings, func(s string) bool { return strings.Index(s, "=") < 1 }):
		return errors.New("--setting takes NAME=VALUE")
	}
	for _, glob := range slices.Concat(o.include, o.exclude) {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%q is not a valid glob", glob)
		}
	}
	for _, dir := range []string{o.dir, o.store} {
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file; name a directory", dir)
		}
	}
	return nil
}

func (o fetchOptions) model() spec.Model {
	return spec.Model{
		Include: o.include, Exclude: o.exclude, Unpack: o.unpack, Layout: spec.Layout(o.layout),
		SHA256: strings.ToLower(o.sha256), Digest: strings.ToLower(o.digest),
	}
}

// repository is that of --listing or --pin, which only pods are given.
func (o fetchOptions) repository() string {
	repository, _, _ := strings.Cut(o.listing, "@")
	return cmp.Or(repository, o.pin)
}

// fetcher touches no network, so all its errors are bad input.
func (o fetchOptions) fetcher() (*fetcher, error) {
	cfg, err := config.Load("", config.Default())
	if err = errors.Join(err, o.check()); err != nil {
		return nil, fault.Permanent(fault.InvalidRequest, "%w", err)
	}
	if o.idleTimeoutGiven {
		cfg.Sources.IdleTimeout = o.idleTimeout
	}
	f := &fetcher{fetchOptions: o}
	if o.repository() != "" {
		if f.artifacts, err = registry.OpenArtifacts(o.repository(), o.plainHTTP); err != nil {
			return nil, err
		}
	}
	creds, err := o.credentials()
	if err != nil {
		return nil, err
	}
	if _, err := credentials.IsRemote(o.uri, creds); err != nil {
		return nil, err
	}
	f.uri, creds = credentials.Remote(o.uri, creds)
	transport := netguard.Open().Transport()
	sources := builtin.New(builtin.Options{
		Transport: netguard.Only(transport, cfg.Policy.SourceHosts.Admit), Registries: transport, Credentials: creds,
		FileRoots: []string{"/"}, MaxFiles: cfg.Limits.ModelFiles, Artifacts: f.artifacts,
	})
	f.engine = transfer.Engine{Source: sources, IdleTimeout: cfg.Sources.IdleTimeout, Limits: cfg.Limits, Patience: transfer.LongPatience}
	f.uri, err = fetchURI(f.uri, sources)
	return f, err
}

func (o fetchOptions) credentials() (source.Credentials, error) {
	settings := map[string]string{}
	for _, setting := range o.settings {
		name, value, _ := strings.Cut(setting, "=")
		settings[name] = value
	}
	secrets := make([]credentials.Secret, len(o.secrets))
	for i, dir := range o.secrets {
		var err error
		if secrets[i], err = credentials.ReadSecret(dir); err != nil {
			return source.Credentials{}, err
		}
	}
	env := credentials.Environment()
	if o.repository() != "" {
		env.From = "" // What mends a pod's refusal is a Secret, not its environment.
	}
	given := credentials.FromSecrets(settings, secrets...)
	// These name files, which KServe would mount and which are not in this pod.
	for _, name := range []string{"AWS_CA_BUNDLE", "AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		delete(given.Vars, name)
	}
	creds := credentials.Over(given, env)
	if host, _, ok := strings.Cut(o.repository(), "/"); ok && o.plainHTTP {
		creds.Vars[oci.PlainHTTPVariable] = strings.TrimPrefix(creds.Vars[oci.PlainHTTPVariable]+","+host, ",")
	}
	return creds, nil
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
	case scheme == "pvc":
		return "", fault.Permanent(fault.Unsupported, "pvc:// names a claim, which only a pod can mount; where it is mounted, give its path instead")
	case sources[scheme] == nil:
		return "", fault.Permanent(fault.Unsupported, "fetch does not read %s://; give a local path, an rclone remote or one of %s://",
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
