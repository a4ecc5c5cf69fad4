// Package hosts gives each service a host name that no other service can get.
package hosts

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Template is a DNS name with {name}, {namespace} and {hash}, which stands for both.
// In a label with {hash}, the other two are cut so that the label fits.
type Template string

const (
	nameMark      = "{name}"
	namespaceMark = "{namespace}"
	hashMark      = "{hash}"

	maxLabel = validation.DNS1123LabelMaxLength
)

// Validate refuses a template that could give two services one host, or any service an invalid one.
func (t Template) Validate() error {
	longest := strings.Repeat("x", maxLabel)
	for _, name := range []string{"x", longest} {
		host := t.Host(name, name)
		if len(validation.IsDNS1123Subdomain(host)) > 0 || slices.ContainsFunc(strings.Split(host, "."), func(l string) bool { return len(l) > maxLabel }) {
			return errors.New("they must be lower-case DNS names, with room for long names; the marks are {name}, {namespace} and {hash}")
		}
	}
	labels := t.labels()
	if !strings.Contains(string(t), hashMark) && (!slices.Contains(labels, nameMark) || !slices.Contains(labels, namespaceMark)) {
		return errors.New("two services could get the same one; give {name} and {namespace} a label each, or add {hash}")
	}
	return nil
}

// Host is the service's. Its name and namespace are DNS labels.
func (t Template) Host(namespace, name string) string {
	sum := sha256.Sum256([]byte(namespace + "/" + name))
	hash := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:12]
	labels := t.labels()
	for i, label := range labels {
		for room := maxLabel; room > 0; room-- {
			labels[i] = strings.NewReplacer(nameMark, cut(name, room), namespaceMark, cut(namespace, room), hashMark, hash).Replace(label)
			if len(labels[i]) <= maxLabel || !strings.Contains(label, hashMark) {
				break
			}
		}
	}
	return strings.Join(labels, ".")
}

// Reserves reports whether the template could give the host to a service of another namespace than this one's.
func (t Template) Reserves(host, namespace, name string) bool {
	shape := strings.NewReplacer(".", `\.`, nameMark, "[^.]+", namespaceMark, "[^.]+", hashMark, "[a-z2-7]{12}").Replace(string(t))
	if matches, _ := regexp.MatchString("^"+shape+"$", host); !matches {
		return false
	}
	if i := slices.Index(t.labels(), namespaceMark); i >= 0 {
		return strings.Split(host, ".")[i] != namespace
	}
	return host != t.Host(namespace, name) // a hash does not tell whose it is
}

func (t Template) labels() []string { return strings.Split(string(t), ".") }

func cut(text string, length int) string {
	return strings.TrimRight(text[:min(len(text), length)], "-")
}
