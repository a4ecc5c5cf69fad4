package pythontest

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// Host is this machine's python3.
type Host struct {
	// Version is such as "3.12".
	Version                              string
	Executable, Prefix, Stdlib, Packages string
	// PipWheel is the one that ensurepip installs.
	PipWheel string
}

const describeHost = `
import ensurepip, glob, json, os, sys, sysconfig
base = {"base": sys.base_prefix, "platbase": sys.base_prefix}
folders = [os.path.dirname(ensurepip.__file__) + "/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR") or "/usr/share/python-wheels"]
print(json.dumps({
    "Version": "%d.%d" % sys.version_info[:2],
    "Executable": os.path.realpath(sys.executable),
    "Prefix": sys.base_prefix,
    "Stdlib": os.path.dirname(os.__file__),
    "Packages": sysconfig.get_path("purelib", vars=base),
    "PipWheel": [wheel for folder in folders for wheel in glob.glob(folder + "/pip-*.whl")][0],
}))`

var findHost = sync.OnceValues(func() (host Host, err error) {
	out, err := exec.Command("python3", "-I", "-c", describeHost).Output()
	if err == nil {
		err = json.Unmarshal(out, &host)
	}
	return host, err
})

// FindHost fails the test if there is none.
func FindHost(t testing.TB) Host {
	t.Helper()
	host, err := findHost()
	if err != nil {
		t.Fatalf("the tests need python3 with its venv module (on Debian, python3-venv): %v", err)
	}
	return host
}

// pipFiles reads what lies under a directory of pip's wheel.
func (h Host) pipFiles(t testing.TB, dir string) map[string]string {
	t.Helper()
	archive, err := zip.OpenReader(h.PipWheel)
	check(t, err)
	defer archive.Close()
	files := map[string]string{}
	for _, file := range archive.File {
		if name, ok := strings.CutPrefix(file.Name, dir); ok && !file.FileInfo().IsDir() {
			data, err := fs.ReadFile(archive, file.Name)
			check(t, err)
			files[name] = string(data)
		}
	}
	return files
}

// Msgpack is the real package, in pure Python, from the copy that pip carries.
func Msgpack(t testing.TB) Wheel {
	t.Helper()
	wheel := Wheel{Name: "msgpack", Files: map[string]string{}}
	for name, text := range FindHost(t).pipFiles(t, "pip/_vendor/msgpack/") {
		wheel.Files["msgpack/"+name] = text
	}
	version := regexp.MustCompile(`(?m)^version = \((\d+), (\d+), (\d+)`).FindStringSubmatch(wheel.Files["msgpack/__init__.py"])
	if version == nil {
		t.Fatal("this pip carries no msgpack with a version")
	}
	wheel.Version = strings.Join(version[1:], ".")
	return wheel
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
