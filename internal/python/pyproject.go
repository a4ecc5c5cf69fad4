package python

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// listName is the requirements file that stands for a pyproject.toml. Installers' messages show it.
const listName = "pyproject-dependencies.txt"

type pyproject struct {
	Project *struct {
		Dependencies []string
		Dynamic      []string
	}
	BuildSystem *struct {
		Backend string `toml:"build-backend"`
	} `toml:"build-system"`
	Tool struct {
		Poetry *struct {
			Dependencies map[string]any
			PackageMode  *bool `toml:"package-mode"`
		}
		UV struct{ Sources map[string]any }
	}
}

func (r *reader) readPyproject(ctx context.Context, name string, asked bool) (string, error) {
	text, err := readText(ctx, r.tree, name)
	if err != nil {
		return "", err
	}
	var p pyproject
	if err := toml.Unmarshal([]byte(strings.ToValidUTF8(text, "\ufffd")), &p); err != nil {
		return "", tomlError(name, text, err)
	}
	if err := p.checkSources(name); err != nil {
		return "", err
	}
	dir, poetry := path.Dir(name), p.Tool.Poetry
	var lines []string
	switch static := p.Project != nil && !slices.Contains(p.Project.Dynamic, "dependencies"); {
	case static && (poetry == nil || p.Project.Dependencies != nil || len(poetry.Dependencies) == 0):
		lines = p.Project.Dependencies
	case poetry != nil && (poetry.PackageMode != nil && !*poetry.PackageMode || p.BuildSystem == nil || !strings.HasPrefix(p.BuildSystem.Backend, "poetry")):
		return "", invalid("%s: only Poetry can read these dependencies, since the project is not a package that it builds; "+
			"list them in [project] dependencies, or run: poetry export -o requirements.txt", name)
	case p.Project != nil || poetry != nil || r.isFile(path.Join(dir, "setup.py")) || p.BuildSystem != nil && r.isFile(path.Join(dir, "setup.cfg")):
		// Only building the project tells what it needs.
		lines = []string{"./" + dir}
	case asked:
		return "", invalid("%s has no [project] table; list the dependencies there, or name a requirements file in spec.build.python.requirements", name)
	}

	at := position{file: name, name: name}
	var list strings.Builder
	for _, line := range lines {
		line = strings.Join(strings.Fields(line), " ")
		if line == "" || strings.HasPrefix(line, "-") {
			return "", invalid("%s: %q in [project] dependencies is not a requirement, such as \"numpy>=2\"", name, line)
		}
		// Hatch's name for the project's directory.
		line = strings.ReplaceAll(line, "{root:uri}", "file:./"+dir)
		if line, _, err = r.readRequirement(at, line, false); err != nil {
			return "", err
		}
		list.WriteString(line + "\n")
	}
	r.texts[listName] = list.String()
	return listName, nil
}

func tomlError(name, text string, err error) error {
	problem := strings.TrimPrefix(err.Error(), "toml: ")
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return invalid("%s: %s", name, problem)
	}
	if strings.HasPrefix(problem, "cannot ") { // The rest names Go's types.
		problem = "the value has the wrong type; dependencies, for one, is a list of strings"
	}
	line, _ := located.Position()
	if lines := strings.Split(text, "\n"); line > 0 && line <= len(lines) && strings.Contains(lines[line-1], "\u00a0") {
		problem = "the line has a non-breaking space; type a plain one"
	}
	return invalid("%s:%d: %s", name, line, problem)
}

var (
	packageName = regexp.MustCompile(`[\w.-]+`)
	separators  = regexp.MustCompile(`[-_.]+`)
)

func normalName(requirement string) string {
	return separators.ReplaceAllString(strings.ToLower(packageName.FindString(requirement)), "-")
}

// checkSources refuses a dependency that a tool's own table takes from elsewhere:
// pip would install whatever has its name in the default index.
func (p pyproject) checkSources(name string) error {
	var found []string
	for dependency := range p.Tool.UV.Sources {
		if p.Project != nil && slices.ContainsFunc(p.Project.Dependencies, func(d string) bool { return normalName(d) == normalName(dependency) }) {
			found = append(found, dependency)
		}
	}
	if len(found) > 0 {
		return invalid("%s: pip cannot follow [tool.uv.sources], which has %s; run: uv export --no-dev --no-emit-project -o requirements.txt, "+
			"and add any index to that file", name, slices.Min(found))
	}
	if p.Tool.Poetry == nil {
		return nil
	}
	for dependency, value := range p.Tool.Poetry.Dependencies {
		if table, _ := value.(map[string]any); table["source"] != nil {
			found = append(found, dependency)
		}
	}
	if len(found) > 0 {
		return invalid("%s: pip cannot follow the Poetry source of %s; run: poetry export -o requirements.txt", name, slices.Min(found))
	}
	return nil
}
