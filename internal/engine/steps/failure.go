package steps

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Killed is the exit code of a step that got SIGKILL, as it does when memory runs out.
const Killed = 137

// StepError is a step whose command failed.
type StepError struct {
	// Step is what [Recipe.Step] returns.
	Step     string
	ExitCode int
	Tail     Tail
}

func (e *StepError) Error() string {
	return fmt.Sprintf("%s exited with code %d%s", e.Step, e.ExitCode, e.Tail)
}

// Step names the instruction on some lines of the Dockerfile, which count from 1.
func (r Recipe) Step(first, last int) string {
	lines := strings.Split(r.Dockerfile, "\n")
	if first < 1 || first > len(lines) {
		return "a step of " + r.Name
	}
	words := strings.Fields(strings.Join(lines[first-1:min(max(first, last), len(lines))], " "))
	words = slices.DeleteFunc(words, func(word string) bool { return word == `\` })
	return fmt.Sprintf("%s:%d (%s)", r.Name, first, shorten(Mask{}.Clean(strings.Join(words, " ")), 200))
}

// Timeout is the failure of a build that took too long. doing ends the message.
func Timeout(limit time.Duration, doing string) error {
	return fault.Permanent(fault.BuildTimeout, "the build did not finish in %s; raise build.timeout, or find what hangs%s", limit, doing)
}

// Engines pass on other programs' errors as text, so that is all there is to go by.
var (
	// ofRegistry knows a URL by the whole of its path, since files have /v2/ in theirs too.
	ofRegistry = regexp.MustCompile(`failed to push|failed to authorize|httpReadSeeker|error pushing image|push permission|` +
		`https?://[^/\s"]+/v2/([^\s"]+/(manifests|blobs)/|[\s":]|$)`)
	denied      = regexp.MustCompile(`(?i)\b40[13] (Unauthorized|Forbidden)|unauthorized:|denied:|access denied|was denied|insufficient_scope|authorization failed|no basic auth`)
	absent      = regexp.MustCompile(`: not found|404 Not Found|(MANIFEST|NAME|BLOB)_UNKNOWN`)
	refused     = regexp.MustCompile(`\b4(00|05|09|12|13|15) [A-Z]|(MANIFEST|TAG|NAME)_INVALID`)
	unreachable = regexp.MustCompile(`dial tcp|connection re(set|fused)|i/o timeout|handshake timeout|unexpected EOF|no such host|[Cc]ould not resolve host|Failed to connect|status:? (429|5\d\d)\b`)
)

// Failure classifies what an engine said, in clean text, of anything but a command that failed. step may be empty.
func (r Recipe) Failure(step, said string) error {
	registry := ofRegistry.MatchString(said) ||
		slices.ContainsFunc(r.Repositories, func(repo Repository) bool { return strings.Contains(said, repo.Name) })
	if step != "" {
		said = step + ": " + said
	}
	switch {
	case strings.Contains(said, "no space left on device"):
		return fault.Permanent(fault.NoSpace, "the build ran out of disk: %s; make room where the engine runs, and replay", said)
	case !registry && unreachable.MatchString(said):
		return fault.Transient(fault.SourceUnavailable, "a download failed: %s", said)
	case !registry:
		return fault.Permanent(fault.BuildFailed, "%s", said)
	case denied.MatchString(said):
		return fault.Permanent(fault.RegistryDenied, "a registry refused the build: %s; check the login for it, which docs/dockerfiles.md says where to put", said)
	case strings.Contains(said, "HTTP response to HTTPS client"):
		return fault.Permanent(fault.RegistryUnavailable,
			"a registry has no TLS: %s; a BuildKit daemon needs `http = true` for it in its buildkitd.toml", said)
	case strings.Contains(said, "x509:"):
		return fault.Transient(fault.RegistryUnavailable, "the engine does not trust a registry: %s; give it the registry's CA", said)
	case absent.MatchString(said) && !strings.Contains(said, "BLOB_UPLOAD"):
		return fault.Permanent(fault.ImageNotFound, "a registry lacks what the build needs: %s; check that the repository exists, and apply again", said)
	case refused.MatchString(said):
		return fault.Permanent(fault.RegistryDenied, "a registry refused the build: %s; check its rules for that repository", said)
	}
	return fault.Transient(fault.RegistryUnavailable, "a registry is unavailable: %s", said)
}
