package python

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The ids of build secrets that pip reads as files.
const (
	SecretPipConf = "pip.conf"
	SecretNetrc   = "netrc"
)

// Env is what an image of Python code sets. Libraries want a home that they can write
// and a user's name, and a runAsUser that the image does not know has neither.
func Env() []string { return []string{"PYTHONUNBUFFERED=1", "HOME=/tmp", "USER=app"} }

// aptScript takes the packages as its arguments.
const aptScript = `apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -- "$@" && rm -rf /var/lib/apt/lists/*`

var (
	argName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// Engines pass these to every step, and keep them out of the history unless they are declared.
	proxyArg     = regexp.MustCompile(`(?i)^(https?|ftp|no|all)_proxy$`)
	secretID     = regexp.MustCompile(`^\w[\w.-]*$`)
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

// SecretIsVariable reports whether installers get the build secret with this id as an environment variable.
func SecretIsVariable(id string) bool { return variableName.MatchString(id) }

// Dockerfile builds the dependencies alone, with p.Files as its context.
// It declares the arguments by name: the engine must be given their values.
func (p Project) Dockerfile(base string, args map[string]string, secretIDs []string) string {
	lines := []string{"FROM " + base}
	if len(p.SystemPackages) > 0 {
		lines = append(lines, "RUN "+execForm(append([]string{"/bin/sh", "-c", aptScript, "sh"}, p.SystemPackages...)))
	}
	if p.Requirements != "" {
		for _, name := range slices.Sorted(maps.Keys(args)) {
			if argName.MatchString(name) && !proxyArg.MatchString(name) {
				lines = append(lines, "ARG "+name)
			}
		}
		lines = append(lines, "WORKDIR /app")
		lines = append(lines, p.installSteps(secretIDs)...)
	}
	return strings.Join(append(lines, "ENV "+strings.Join(Env(), " "), ""), "\n")
}

func (p Project) installSteps(secretIDs []string) (steps []string) {
	run := "RUN "
	if p.Editable {
		// What the build leaves beside the sources, such as a compiled module, is needed too.
		steps = append(steps, "COPY . /app/")
	} else {
		run += "--mount=type=bind,target=/app,rw "
	}
	// Variables, since a pip too old for these options ignores them.
	command := []string{"env", "PIP_BREAK_SYSTEM_PACKAGES=1", "PIP_ROOT_USER_ACTION=ignore", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_CACHE_DIR=1"}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(secretIDs))) {
		if !secretID.MatchString(id) {
			continue
		}
		run += "--mount=type=secret,id=" + id
		switch {
		case SecretIsVariable(id):
			run += ",env=" + id
		case id == SecretNetrc:
			run += ",target=/root/.netrc" // git reads it there too
		case id == SecretPipConf:
			command = append(command, "PIP_CONFIG_FILE=/run/secrets/"+id)
		}
		run += " "
	}
	// -I keeps the project's modules from shadowing pip's, and -B the standard library's bytecode out of the layer.
	command = append(command, "python3", "-I", "-B", "-u", "-m", "pip", "install", "--no-input", "--progress-bar=off", "--src=/usr/local/src", "--requirement="+p.Requirements)
	return append(steps, run+execForm(command))
}

func execForm(command []string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(command) // Strings always encode.
	return strings.TrimSpace(text.String())
}
