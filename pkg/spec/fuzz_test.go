package spec_test

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// sound wants a document that is taken to be taken again as it is stored, and to be safe to ask for its defaults.
func sound(t *testing.T, doc spec.Document, o spec.Options) {
	t.Helper()
	stored := marshal(t, doc)
	again, err := spec.ParseDocuments([]byte(stored), o)
	if err != nil || len(again) != 1 || marshal(t, again[0]) != stored {
		t.Fatalf("%s\nis read back as\n%s (%v)", stored, marshal(t, again), err)
	}
	switch {
	case doc.Attached != nil:
		doc.Attached.WithDefaults()
		err = doc.Attached.Validate(o)
	case doc.Sizing != nil:
		doc.Sizing.BaseService()
		err = doc.Sizing.Validate(o)
	default:
		for _, c := range doc.Service.Spec.Graph() {
			if once := c.WithDefaults(); marshal(t, once) != marshal(t, once.WithDefaults()) {
				t.Errorf("the defaults of %s change when they are applied again", stored)
			}
		}
		err = doc.Service.Validate(o)
	}
	if err != nil || marshal(t, doc) != stored {
		t.Errorf("%s became %s (%v)", stored, marshal(t, doc), err)
	}
}

func explained(t *testing.T, err error) {
	t.Helper()
	if e, ok := errors.AsType[*spec.Error](err); err != nil && (!ok || len(e.Problems) == 0) {
		t.Errorf("%v lists no problem", err)
	}
}

func examples(f *testing.F) (texts []string) {
	names, _ := filepath.Glob("../../examples/*/*.yaml")
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		texts = append(texts, string(data))
	}
	return texts
}

func FuzzDocumentsOfEveryKind(f *testing.F) {
	for _, text := range examples(f) {
		f.Add(text)
	}
	f.Add(head + "  image: a\n  args: &a [" + strings.Repeat("xxxxxxxx, ", 300) + "x]\n  command: *a\n")
	o := spec.Options{LocalPaths: true, MaxBytes: 4 << 10, MaxModels: 3, MaxComponents: 4}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := spec.ParseDocuments([]byte(text), o)
		explained(t, err)
		for _, doc := range docs {
			// The namespace is filled in after the size is checked.
			roomy := o
			roomy.MaxBytes += 100
			sound(t, doc, roomy)
			if s := doc.Service; s != nil && (len(s.Spec.Models) > o.MaxModels || len(s.Spec.Components) > o.MaxComponents) {
				t.Errorf("%s is past the limits", marshal(t, doc))
			}
		}
		if kind, meta := spec.Peek([]byte(text)); len(docs) > 0 && (kind != docs[0].Kind() || meta.Name != docs[0].Metadata().Name) {
			t.Errorf("Peek sees %s %s in %s", kind, meta.Name, marshal(t, docs[0]))
		}
	})
}

func FuzzPatch(f *testing.F) {
	var bases []spec.Document
	for _, text := range append(examples(f), plain) {
		docs, err := spec.ParseDocuments([]byte(text), spec.Options{LocalPaths: true})
		if err != nil {
			f.Fatal(err)
		}
		bases = append(bases, docs...)
	}
	for i := range bases {
		for _, patch := range []string{
			`{"spec": {"models": [{"name": "a", "$patch": "delete"}, {"name": "c", "uri": "s3://b/c"}], "rollout": null}}`,
			"metadata: {name: other, labels: {a: b}}", "spec: {components: [{name: x, image: y, env: [{name: A, value: b}]}]}",
			"spec: {model: {uri: 'hf://a/b'}}", "spec: {image: other, replicas: 0, env: []}",
		} {
			f.Add(uint8(i), patch)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		base := bases[int(which)%len(bases)]
		o, before := spec.Options{LocalPaths: true, Kind: base.Kind()}, marshal(t, base)
		patch, err := spec.ParsePatch([]byte(text), o)
		if explained(t, err); err != nil {
			return
		}
		once, err := patch.Apply(base, o)
		if marshal(t, base) != before {
			t.Fatalf("the base became %s", marshal(t, base))
		}
		if explained(t, err); err != nil {
			return
		}
		sound(t, once, o)
		if was, is := base.Metadata(), once.Metadata(); once.Kind() != base.Kind() || is.Name != was.Name || is.Namespace != was.Namespace {
			t.Errorf("the patch made another document: %s", marshal(t, once))
		}
		// A request may be sent twice.
		if twice, err := patch.Apply(once, o); err != nil || marshal(t, twice) != marshal(t, once) {
			t.Errorf("once gives\n%s\nand twice (%v)\n%s", marshal(t, once), err, marshal(t, twice))
		}
	})
}

func withModel(uri string) spec.ModelService {
	return spec.ModelService{
		APIVersion: spec.APIVersion, Kind: spec.KindModelService, Metadata: spec.Metadata{Name: "iris"},
		Spec: spec.ServiceSpec{Image: "app", Models: []spec.Model{{Name: "m", URI: uri}}},
	}
}

var uploadForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// A server takes no local path, no path out of a claim and no malformed upload.
func FuzzModelURI(f *testing.F) {
	for _, seed := range []string{"pvc://claim/a/b", "PVC://claim/a/../..", "pvc://claim//etc", "pvc:///a", "upload://sha256:" + strings.Repeat("a", 64), "./model", "s3://b/k"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		m := withModel(uri)
		if m.Validate(spec.Options{}) != nil {
			return
		}
		_, rest, _ := strings.Cut(uri, "://")
		switch claim, dir, _ := strings.Cut(rest, "/"); m.Spec.Models[0].Scheme() {
		case "":
			t.Errorf("the local path %q is taken", uri)
		case "upload":
			if !uploadForm.MatchString(rest) {
				t.Errorf("%q is taken", uri)
			}
		case "pvc":
			if claim == "" || !strings.HasPrefix(path.Join("/claim", dir)+"/", "/claim/") {
				t.Errorf("%q is taken", uri)
			}
		}
	})
}

// Documents are stored as sent, so a password is refused wherever a URI can stand, and is not repeated.
func FuzzPasswords(f *testing.F) {
	f.Add("https", "user", "", "host/model.bin")
	f.Add("s3", "", "%zz @:", "bucket/key")
	f.Add("git+https", "a@b", "[", "host/a.git#main")
	scheme := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*$`)
	f.Fuzz(func(t *testing.T, name, user, password, rest string) {
		const secret = "hunter2"
		if !scheme.MatchString(name) || strings.ContainsAny(user+password, "/?#") || strings.Contains(name+user+rest, secret) {
			return
		}
		login := user + ":" + password + secret + "@" + rest
		for _, place := range []func(*spec.ServiceSpec){
			func(s *spec.ServiceSpec) { s.Models[0].URI = name + "://" + login },
			func(s *spec.ServiceSpec) { s.Image = login + "/app" },
			func(s *spec.ServiceSpec) {
				s.Image, s.Build = "", &spec.Build{Context: name + "://" + login, Base: "scratch"}
			},
			func(s *spec.ServiceSpec) {
				s.Image, s.Build = "", &spec.Build{Context: "s3://b/c", Base: name + "://" + login}
			},
		} {
			m := withModel("s3://b/m")
			m.Spec.Command = []string{"/app/server"}
			place(&m.Spec)
			if err := m.Validate(spec.Options{}); err == nil || strings.Contains(err.Error(), secret) {
				t.Errorf("%s gives: %v", marshal(t, m), err)
			}
		}
	})
}
