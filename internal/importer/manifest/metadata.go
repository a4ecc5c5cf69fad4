package manifest

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ml/slipway/internal/gitops"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// settleIdentity accounts for what names an object, and for what a cluster adds to it.
func settleIdentity(o Object) {
	const byCluster = "the cluster wrote it"
	meta := o.Get("metadata")
	for _, f := range []Field{o.Get("apiVersion"), o.Get("kind"), meta.Get("name"), meta.Get("namespace")} {
		f.Text()
	}
	o.Get("status").NoEffect(byCluster)
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers"} {
		meta.Get(key).NoEffect(byCluster)
	}
	meta.Get("ownerReferences").Lose("a document has no owner; see that the owner does not make the old object again")
	for _, key := range gitops.Copies() {
		meta.Get("annotations", key).NoEffect("it is a tool's copy of the object")
	}
	const tracks = "it tells the tool that applied the object that it is its own, which Slipway's objects are not"
	labels, annotations := gitops.OwnerMarks()
	for _, key := range labels {
		meta.Get("labels", key).NoEffect(tracks)
	}
	for _, key := range annotations {
		meta.Get("annotations", key).NoEffect(tracks)
	}
}

// Metadata names the object's document of the given kind, and takes the labels and annotations that are not settled yet.
// So call it after taking those that have a meaning.
func (c *Conversion) Metadata(kind string) spec.Metadata {
	meta := c.Get("metadata")
	m := spec.Metadata{Name: c.NameOf(c.Object, kind), Namespace: c.namespace()}
	switch {
	case c.Name == "" && !meta.Get("generateName").Exists():
		c.Note("It has no metadata.name, so the document is named %s.", m.Name)
	case c.Name == "":
		meta.Get("generateName").Lose("a document needs a name of its own, so it is named %s", m.Name)
	case m.Name != c.Name && Label(c.Name) == c.Name:
		meta.Get("name").Lose("another %s of the input has this name, so this one is named %s", kind, m.Name)
	case m.Name != c.Name:
		meta.Get("name").Lose("it is not a DNS label, so the document is named %s", m.Name)
	}
	if c.Namespace != "" && m.Namespace != c.Namespace {
		meta.Get("namespace").Lose("it is not a DNS label, so the document takes the namespace of -n")
	}
	Labels(meta.Get("labels"), &m.Labels)
	Annotations(meta.Get("annotations"), &m.Annotations)
	return m
}

func (c *Conversion) namespace() string {
	if len(validation.IsDNS1123Label(c.Namespace)) == 0 {
		return c.Namespace
	}
	return c.in.namespace
}

// Labels is [Fill] for labels. Those that Kubernetes would refuse are lost.
func Labels(f Field, into *map[string]string) {
	for _, key := range f.Keys() {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(f.Get(key).Peek())) > 0 {
			f.Get(key).LoseRest("it is not a valid label")
		}
	}
	Fill(f, into)
}

// Annotations is [Fill] for annotations. Those that Kubernetes would refuse are lost.
func Annotations(f Field, into *map[string]string) {
	for _, key := range f.Keys() {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			f.Get(key).LoseRest("its key is not valid")
		}
	}
	Fill(f, into)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9-]+`)

// Label returns the DNS label that is nearest to a name. It is empty if the name has no letter or digit.
func Label(name string) string {
	return shorten(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), validation.DNS1123LabelMaxLength)
}

func shorten(label string, most int) string {
	label = strings.TrimLeft(label, "-")
	return strings.TrimRight(label[:min(len(label), most)], "-")
}

// names keeps documents from having the same one.
type names struct {
	// written holds the namespace and name of each object. A name that is made up avoids them.
	written map[[2]string]bool
	// given holds the kind, namespace and name of each document.
	given map[[3]string]bool
	of    map[namedAs]string
}

type namedAs struct {
	*object
	kind string
}

func newNames() names {
	return names{written: map[[2]string]bool{}, given: map[[3]string]bool{}, of: map[namedAs]string{}}
}

// NameOf returns the name of the document of a kind that an object of the same namespace becomes. It is the same for every caller.
func (c *Conversion) NameOf(o Object, kind string) string {
	key := namedAs{o.o, kind}
	if c.in.names.of[key] == "" {
		wanted := cmp.Or(Label(o.Name), Label(o.Get("metadata", "generateName").Peek()), Label(o.Kind))
		c.in.names.of[key] = c.freeName(kind, wanted, o.Name)
	}
	return c.in.names.of[key]
}

// FreeName returns a name for a further document: the label nearest to the one wanted, with a number if that is in use.
func (c *Conversion) FreeName(kind, wanted string) string { return c.freeName(kind, Label(wanted), "") }

func (c *Conversion) freeName(kind, wanted, own string) string {
	namespace := cmp.Or(c.namespace(), "default")
	for name, number := wanted, 2; ; number++ {
		if key := [3]string{kind, namespace, name}; !c.in.names.given[key] && (name == own || !c.in.names.written[[2]string{namespace, name}]) {
			c.in.names.given[key] = true
			return name
		}
		suffix := "-" + strconv.Itoa(number)
		name = shorten(wanted, validation.DNS1123LabelMaxLength-len(suffix)) + suffix
	}
}
