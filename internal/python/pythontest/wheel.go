// Package pythontest stands in for a package index and a Python base image, with no network.
package pythontest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Wheel is a pure-Python package.
type Wheel struct {
	Name, Version string
	// Files maps paths in site-packages to their text.
	Files map[string]string
	// Requires lists requirements, and Scripts maps console scripts to MODULE:FUNCTION.
	Requires []string
	Scripts  map[string]string
}

// Module is a wheel of one module, which holds VERSION.
func Module(name, version string) Wheel {
	return Wheel{Name: name, Version: version, Files: map[string]string{name + ".py": fmt.Sprintf("VERSION = %q\n", version)}}
}

func (w Wheel) stem() string { return strings.ReplaceAll(w.Name, "-", "_") + "-" + w.Version }

// FileName is the only name under which installers take it.
func (w Wheel) FileName() string { return w.stem() + "-py3-none-any.whl" }

// Bytes is the archive, the same each time.
func (w Wheel) Bytes() []byte {
	info := w.stem() + ".dist-info/"
	files := map[string]string{
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", w.Name, w.Version),
		info + "WHEEL":    "Wheel-Version: 1.0\nGenerator: pythontest\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	}
	maps.Copy(files, w.Files)
	for _, requirement := range w.Requires {
		files[info+"METADATA"] += "Requires-Dist: " + requirement + "\n"
	}
	scripts := "[console_scripts]\n"
	for _, name := range slices.Sorted(maps.Keys(w.Scripts)) {
		scripts += name + " = " + w.Scripts[name] + "\n"
	}
	files[info+"entry_points.txt"] = scripts

	// Writes to memory cannot fail.
	var archive bytes.Buffer
	out := zip.NewWriter(&archive)
	add := func(name, text string) {
		file, _ := out.Create(name)
		_, _ = io.WriteString(file, text)
	}
	var record strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		add(name, files[name])
		sum := sha256.Sum256([]byte(files[name]))
		fmt.Fprintf(&record, "%s,sha256=%s,%d\n", name, base64.RawURLEncoding.EncodeToString(sum[:]), len(files[name]))
	}
	add(info+"RECORD", record.String()+info+"RECORD,,\n")
	_ = out.Close()
	return archive.Bytes()
}

const backend = `import os, zipfile
def write(directory, name, text):
    with zipfile.ZipFile(directory + "/own-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(name, text)
        wheel.writestr("own-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1\nRequires-Dist: %s\n")
        wheel.writestr("own-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("own-1.dist-info/RECORD", "")
    open("built", "w").close()
    return "own-1-py3-none-any.whl"
def build_wheel(directory, *args, **options): return write(directory, "own.py", open("src/own.py").read())
def build_editable(directory, *args, **options): return write(directory, "own.pth", os.path.abspath("src"))
`

// Package gives, in turn, the paths and texts of a project with the module own, which
// builds with nothing from an index, and whose one requirement only building tells.
func Package(requirement string) []string {
	return []string{
		"pyproject.toml", "[project]\nname = 'own'\nversion = '1'\ndynamic = ['dependencies']\n[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
		"backend.py", fmt.Sprintf(backend, requirement),
		"src/own.py", "NAME = 'own'\n",
	}
}
