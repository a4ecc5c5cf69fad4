package venv

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// environment is the variables of an installer.
type environment map[string]string

var (
	// passed is what describes the host, its indexes and its compilers. Packages run
	// code as they install, so Slipway's token and the clouds' credentials stay out.
	passed = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|TMPDIR|TZ|LANG|LANGUAGE|NETRC|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE` +
		`|(?i:(https?|all|no)_proxy)|(LC|XDG|PIP|UV|PYENV|ASDF|CMAKE|GIT_SSL)_.*|GIT_SSH(_COMMAND)?|MISE_(DATA_DIR|CONFIG_DIR|PYTHON_VERSION)` +
		`|CC|CXX|(C|CXX|CPP|LD)FLAGS|(LD_LIBRARY|PKG_CONFIG|CUDA)_PATH|(CUDA|CARGO|RUSTUP)_HOME|SDKROOT|MACOSX_DEPLOYMENT_TARGET)$`)
	// elsewhere would put the packages outside the environment.
	elsewhere = regexp.MustCompile(`^(PIP_(TARGET|PREFIX|ROOT|PYTHON|REQUIRE_(VIRTUALENV|VENV))|UV_(SYSTEM_PYTHON|PYTHON|WORKING_DIR(ECTORY)?|PROJECT))$`)
)

func hostEnvironment() environment {
	env := environment{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value != "" && passed.MatchString(name) && !elsewhere.MatchString(name) {
			env[name] = value
		}
	}
	return env
}

func (e environment) list() (list []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// uvNames maps pip's variables to uv's, or to "" for those that change nothing that is installed.
var uvNames = map[string]string{
	"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
	"PIP_CERT": "SSL_CERT_FILE", "PIP_RETRIES": "UV_HTTP_RETRIES",
	"PIP_TIMEOUT": "", "PIP_DEFAULT_TIMEOUT": "", "PIP_CONFIG_FILE": "", "PIP_CACHE_DIR": "", "PIP_NO_CACHE_DIR": "", "PIP_USER": "",
	"PIP_DISABLE_PIP_VERSION_CHECK": "", "PIP_BREAK_SYSTEM_PACKAGES": "", "PIP_ROOT_USER_ACTION": "", "PIP_PROGRESS_BAR": "", "PIP_NO_INPUT": "",
}

// forUV gives uv pip's settings, of which it reads none. It reports false if there are any that
// uv cannot take: it would then ask the public index for what was meant to come from a private one.
func (e environment) forUV() (environment, bool) {
	if e.hasPipConfig() {
		return nil, false
	}
	// As pip does, so that the versions are those that an image would get.
	env := environment{"UV_INDEX_STRATEGY": "unsafe-best-match"}
	maps.Copy(env, e)
	for name, value := range e {
		if uvName, known := uvNames[name]; uvName != "" {
			env[uvName] = value
		} else if !known && strings.HasPrefix(name, "PIP_") {
			return nil, false
		}
	}
	return env, true
}

func (e environment) hasPipConfig() bool {
	if file := e["PIP_CONFIG_FILE"]; file != "" {
		return file != os.DevNull
	}
	dirs := []string{"/etc", "/etc/xdg/pip", "/Library/Application Support/pip"}
	for _, dir := range []string{".pip", ".config/pip", "Library/Application Support/pip"} {
		dirs = append(dirs, filepath.Join(e["HOME"], dir))
	}
	for _, dir := range append(filepath.SplitList(e["XDG_CONFIG_DIRS"]), e["XDG_CONFIG_HOME"]) {
		dirs = append(dirs, filepath.Join(dir, "pip"))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, "pip.conf")) })
}
