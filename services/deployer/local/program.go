package local

import (
	"bytes"
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/proc"
)

const hostPlatform = runtime.GOOS + "/" + runtime.GOARCH

// programSearch looks for a program in the image's layers, and then on the host.
type programSearch struct {
	root, workDir, venv string
	paths               hostPaths
	imagePATH, hostPATH string
}

// find takes a name whose path has been rewritten already.
func (s programSearch) find(name string) (string, error) {
	// Users know the name as the document spells it.
	shown := strings.TrimPrefix(name, s.root)
	candidates, where := s.candidates(name)
	notExecutable := false
	for _, file := range candidates {
		info, err := os.Stat(file)
		switch {
		case err != nil || !info.Mode().IsRegular():
		case info.Mode()&0o111 == 0:
			notExecutable = true
		default:
			if format := foreignFormat(file); format != "" {
				return "", fault.Permanent(fault.CommandNotFound,
					"%s is %s, and the local target runs it on this host; build it for %s", shown, format, hostPlatform)
			}
			return file, nil
		}
	}
	if notExecutable {
		return "", fault.Permanent(fault.CommandNotFound, "%s is not executable; chmod +x it, or name its interpreter in spec.command", shown)
	}
	return "", fault.Permanent(fault.CommandNotFound, "the program %q is %s; correct spec.command, or add the program", shown, where)
}

func (s programSearch) candidates(name string) (files []string, where string) {
	for _, dir := range s.paths {
		if strings.HasPrefix(name, dir+"/") {
			return []string{name}, "not in the image or its models"
		}
	}
	switch {
	case filepath.IsAbs(name):
		files = []string{filepath.Join(s.root, name), name}
		if dir := filepath.Dir(name); s.venv != "" && (dir == "/usr/local/bin" || dir == "/usr/bin") {
			// That is where an image has Python and its packages' scripts.
			files = slices.Insert(files, 0, filepath.Join(s.venv, "bin", filepath.Base(name)))
		}
	case strings.Contains(name, "/"):
		return []string{filepath.Join(s.workDir, name)}, "not in the image's working directory"
	default:
		for _, dir := range filepath.SplitList(s.imagePATH) {
			files = append(files, filepath.Join(s.root, dir, name))
		}
	}
	for _, dir := range filepath.SplitList(s.hostPATH) {
		if filepath.IsAbs(dir) {
			files = append(files, filepath.Join(dir, filepath.Base(name)))
		}
	}
	if s.venv != "" {
		return files, "neither in the virtual environment nor on this host's PATH"
	}
	return files, "neither in the image's own layers nor on this host's PATH"
}

// foreignFormat describes a binary that this host cannot run, and returns "" for any other file.
func foreignFormat(file string) string {
	f, err := os.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	if binary, err := elf.NewFile(f); err == nil {
		machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
		if native, known := machines[runtime.GOARCH]; runtime.GOOS == "darwin" || known && binary.Machine != native {
			return "a Linux program for " + strings.ToLower(strings.TrimPrefix(binary.Machine.String(), "EM_"))
		}
		return ""
	}
	magic := make([]byte, 4)
	_, _ = f.ReadAt(magic, 0) // A shorter file matches nothing.
	machO := string(magic) == "\xcf\xfa\xed\xfe" || string(magic) == "\xca\xfe\xba\xbe"
	switch {
	case machO && runtime.GOOS != "darwin":
		return "a macOS program"
	case bytes.HasPrefix(magic, []byte("MZ")):
		return "a Windows program"
	}
	return ""
}

// startError explains why a program that exists did not start.
func startError(c proc.Command, err error) error {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok || failed.Path != c.Path {
		return err
	}
	name := filepath.Base(c.Path)
	switch {
	case errors.Is(err, syscall.ENOENT):
		return fault.Permanent(fault.CommandNotFound,
			"%s needs an interpreter or loader that this host lacks; see its #! line, which must not end in CRLF, or link it statically", name)
	case errors.Is(err, syscall.ENOEXEC):
		return fault.Permanent(fault.CommandNotFound, "%s is not a program for %s; a script needs a #! line", name, hostPlatform)
	case errors.Is(err, fs.ErrPermission):
		return fault.Permanent(fault.CommandNotFound, "this host may not run %s; dataDir must be on a file system without noexec", name)
	}
	return err
}
