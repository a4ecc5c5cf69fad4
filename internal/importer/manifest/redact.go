package manifest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/gitops"
)

const hidden = "REDACTED"

const secretWord = `(?:token|secret|passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|credentials?|authorization|cookie|[_-]auth|[_-]dsn|connection[_-]?string|` +
	`(?:api|access|account|private|secret|license|signing|encryption)[_-]?key(?:[_-]?id)?|_key)`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWord + `(?:[_-]?(?:value|data|json|b64|base64|\d+))?$`)
	// secretRef matches the fields that hold the name of a Secret, or a switch.
	secretRef = regexp.MustCompile(`(?i)(from|pull|tls|config|context)[_-]?secret$|^automount`)
	// assignment matches NAME=VALUE, NAME: VALUE and --NAME VALUE, in a command or in embedded JSON.
	assignment = regexp.MustCompile(`(?i)(` + secretWord + `["']?(?:=|:\s*)|--[\w-]*` + secretWord + `\s+)("[^"]*"|'[^']*'|(?:(?:bearer|basic|token|api-?key)\s+)?[^\s"',&]+)`)
	// variable matches a name and a value as Kubernetes has them, in embedded JSON or YAML.
	variable    = regexp.MustCompile(`(?i)(` + secretWord + `["']?[,\s]+["']?value["']?:\s*)("(?:\\.|[^"\\])*"|'[^']*'|[^\n,}]+)`)
	userInfo    = regexp.MustCompile(`(://)[^/\s"]*:[^\s"]*@|(https?://)[^/\s"@]+@`)
	signedQuery = regexp.MustCompile(`(?i)([?&][\w-]*(?:sig|signature|token|key|credential|password|secret)=)[^&\s"']+`)
)

// looksSecret reports whether a variable, flag, header or key of that name is likely to hold a secret itself.
func looksSecret(name string) bool {
	return secretName.MatchString(name) && !secretRef.MatchString(name)
}

// redact returns a scalar as the report may show it.
func redact(n *node) string {
	if n.text != "" && isSecret(n) {
		return hidden
	}
	return redactText(assignment.ReplaceAllString(variable.ReplaceAllString(n.text, "${1}"+hidden), "${1}"+hidden))
}

// redactText takes the credentials out of the URLs in a text.
func redactText(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return signedQuery.ReplaceAllString(userInfo.ReplaceAllString(text, "${1}${2}"+hidden+"@"), "${1}"+hidden)
}

func isSecret(n *node) bool {
	if slices.Contains(gitops.Copies(), n.key) || looksSecret(n.key) || n.key == "value" && looksSecret(n.parent.get("name").string()) {
		return true
	}
	if n.parent.is(list) {
		if looksSecret(n.parent.key) {
			return true
		}
		if i := slices.Index(n.parent.children, n); i > 0 {
			if flag := n.parent.children[i-1].text; strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && looksSecret(flag) {
				return true
			}
		}
	}
	for ; n.parent != nil; n = n.parent {
		if (n.key == "data" || n.key == "stringData") && n.parent.get("kind").string() == "Secret" {
			return true
		}
	}
	return false
}
