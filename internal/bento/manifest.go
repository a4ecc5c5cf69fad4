package bento

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source/yatai"
)

const (
	manifestFile = "bento.yaml"
	latest       = "latest"
)

var tagPart = regexp.MustCompile(`^` + yatai.TagPart + `$`)

// manifest is what Slipway needs of bento.yaml. Scalars are strings, so that
// 3.10 and a version of digits stay as they were written.
type manifest struct {
	Name           string    `yaml:"name"`
	Version        string    `yaml:"version"`
	BentoMLVersion string    `yaml:"bentoml_version"`
	Models         []model   `yaml:"models"`
	EntryService   string    `yaml:"entry_service"`
	Services       []service `yaml:"services"`
	Envs           []struct {
		Name  string `yaml:"name"`
		Value string `yaml:"value"`
		Stage string `yaml:"stage"`
	} `yaml:"envs"`
	// Image is of spec 2, and Docker of spec 1.
	Image  runtime `yaml:"image"`
	Docker runtime `yaml:"docker"`
}

type runtime struct {
	PythonVersion string `yaml:"python_version"`
}

type service struct {
	Name   string  `yaml:"name"`
	Models []model `yaml:"models"`
	Config struct {
		HTTP struct {
			Port string `yaml:"port"`
		} `yaml:"http"`
		Endpoints struct {
			Readyz string `yaml:"readyz"`
		} `yaml:"endpoints"`
	} `yaml:"config"`
}

type model struct {
	Tag          string `yaml:"tag"`
	Alias        string `yaml:"alias"`
	Registry     string `yaml:"registry"`
	CreationTime string `yaml:"creation_time"`
	// Metadata has a known shape only for a Hub model.
	Metadata yaml.Node `yaml:"metadata"`
}

// UnmarshalYAML also takes the bare tag that the first releases wrote.
func (m *model) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&m.Tag)
	}
	type fields model
	return node.Decode((*fields)(m))
}

func invalid(format string, args ...any) error {
	return fault.Permanent(fault.InvalidBuild, format, args...)
}

func malformed(format string, args ...any) error {
	return invalid(manifestFile+": "+format+"; make the Bento again with `bentoml build`", args...)
}

func readManifest(ctx context.Context, tree snapshot.Tree) (manifest, error) {
	data, err := tree.ReadFile(ctx, manifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return manifest{}, notABento(tree)
	} else if err != nil {
		return manifest{}, err
	}
	var m manifest
	if err := yaml.Unmarshal(data, &m); err != nil {
		return manifest{}, malformed("%s", yamlProblem(err))
	}
	t, ok := parseTag(m.Name + ":" + m.Version)
	if !ok {
		return manifest{}, malformed("its name %.80q and version %.80q make no tag, whose halves have up to 63 letters, digits, dots, dashes and underscores", m.Name, m.Version)
	}
	m.Name, m.Version = t.name, t.version
	return m, nil
}

var goType = regexp.MustCompile(`cannot unmarshal !!(\w+)(.*) into .*`)

// yamlProblem is the first problem, without the names of Go's types.
func yamlProblem(err error) string {
	if types, ok := errors.AsType[*yaml.TypeError](err); ok {
		return goType.ReplaceAllString(types.Errors[0], "a $1$2 is not expected here")
	}
	return strings.TrimPrefix(err.Error(), "yaml: ")
}

func notABento(tree snapshot.Tree) error {
	for _, f := range tree.Listing.Files {
		if path.Base(f.Path) == manifestFile {
			return invalid("the build context has no %s at its top, but has %s; name that directory in build.context", manifestFile, f.Path)
		}
	}
	return invalid("the build context has no %s, so it is no Bento; name the directory that `bentoml build` made (`bentoml get TAG -o path`), or an export of it", manifestFile)
}

// entry is the service that takes the requests. It is empty for a Bento from before 1.2.
func (m manifest) entry() (service, error) {
	if i := slices.IndexFunc(m.Services, func(s service) bool { return s.Name == m.EntryService }); i >= 0 {
		return m.Services[i], nil
	}
	switch len(m.Services) {
	case 0:
		return service{}, nil
	case 1:
		return m.Services[0], nil
	}
	return service{}, malformed("its entry_service %.80q is none of its services", m.EntryService)
}

func (s service) port() (int32, error) {
	port, err := strconv.ParseUint(cmp.Or(s.Config.HTTP.Port, "3000"), 10, 16)
	if err != nil || port == 0 {
		return 0, malformed("the http.port of %s is %.20q, which is no port", s.Name, s.Config.HTTP.Port)
	}
	return int32(port), nil
}

func (s service) readyPath() string {
	return "/" + strings.TrimPrefix(cmp.Or(s.Config.Endpoints.Readyz, "readyz"), "/")
}

// allModels may name a model more than once.
func (m manifest) allModels() []model {
	all := slices.Clone(m.Models)
	for _, s := range m.Services {
		all = append(all, s.Models...)
	}
	return all
}

// tag is NAME:VERSION, in lower case.
type tag struct{ name, version string }

func parseTag(text string) (tag, bool) {
	name, version, _ := strings.Cut(strings.ToLower(text), ":")
	return tag{name, version}, tagPart.MatchString(name) && tagPart.MatchString(version)
}

func (t tag) String() string { return t.name + ":" + t.version }
