package image

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	entrypoint = "/slipway"
	libraryDir = "/lib/slipway"
	caBundle   = "/etc/ssl/certs/ca-certificates.crt"
)

// PushSelf pushes an image whose entrypoint is the running executable, for the
// init containers of an installation that names no image for them.
func PushSelf(ctx context.Context, client *registry.Client) (pinnedRef string, err error) {
	if runtime.GOOS != "linux" {
		return "", fault.Permanent(fault.Unsupported,
			"this slipway is built for %s, so pods cannot run it: set kubernetes.initImage to an image of slipway for Linux", runtime.GOOS)
	}
	// Through /proc, since the executable's own path may hold a newer build by now.
	img, err := programImage("/proc/self/exe", "/proc/self/maps")
	if err != nil {
		return "", fault.Permanent(fault.Unsupported, "this slipway cannot make an image of itself (%w): set kubernetes.initImage", err)
	}
	return client.Push(ctx, client.SystemRepository("init"), img, registry.PushOptions{})
}

// programImage has one uncompressed layer: compressing would take longer than
// sending, and knowing that the registry has it takes one pass of hashing.
func programImage(executable, memoryMap string) (v1.Image, error) {
	// Host paths, by their place in the image.
	files, err := linkedFiles(executable, memoryMap)
	if err != nil {
		return nil, err
	}
	var env []string
	if len(files) > 0 {
		env = append(env, "LD_LIBRARY_PATH="+libraryDir)
	}
	files[entrypoint] = executable
	if bundle := findCABundle(); bundle != "" {
		files[caBundle] = bundle
	}
	return filesImage(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}, files, entrypoint, env, plainLayer)
}

// OfProgram makes an image of a static executable, which lies at place, and of
// this machine's CA certificates. Its layer is read from spool, an empty file.
func OfProgram(platform v1.Platform, executable, place string, spool *os.File) (v1.Image, error) {
	bundle := findCABundle()
	if bundle == "" {
		return nil, errors.New("found no CA certificates to put in the image: name a PEM file in SSL_CERT_FILE")
	}
	return filesImage(platform, map[string]string{place: executable, caBundle: bundle}, place, nil, func(entries []layer.Entry) (part, error) {
		return spooledLayer(entries, spec.CompressionGzip, spool)
	})
}

// filesImage runs program, one of the files, as a user who is not root.
func filesImage(platform v1.Platform, files map[string]string, program string, env []string, pack func([]layer.Entry) (part, error)) (v1.Image, error) {
	entries := []layer.Entry{{Path: "tmp", Kind: tar.TypeDir, Mode: 0o1777}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		info, err := os.Stat(files[name])
		if err != nil {
			return nil, err
		}
		e := layer.Entry{Path: name[1:], Kind: tar.TypeReg, Mode: 0o755, Size: info.Size()}
		if name == caBundle {
			e.Mode = 0o644
		}
		e.Content = layer.Opened(func() (io.ReadCloser, error) { return os.Open(files[name]) })
		entries = append(entries, e)
	}
	l, err := pack(layer.Under(".", entries))
	if err != nil {
		return nil, err
	}
	d := scratch(platform)
	d.insert(0, "slipway", l)
	d.config.Created = v1.Time{Time: layer.Epoch()}
	config := &d.config.Config
	config.Entrypoint = []string{program}
	// Numeric, so that the kubelet can verify runAsNonRoot.
	config.User = "65532:65532"
	config.Env = slices.Concat(config.Env, []string{"HOME=/tmp"}, env)
	return d.image()
}

func findCABundle() string {
	for _, name := range []string{
		os.Getenv("SSL_CERT_FILE"), caBundle, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			return name
		}
	}
	return ""
}

// linkedFiles finds a dynamically linked process's ELF interpreter and the
// libraries that it needs, among those that it has loaded. Following the
// dependencies leaves out what it loads on occasion, which would change the digest.
func linkedFiles(executable, memoryMap string) (map[string]string, error) {
	files := map[string]string{}
	program, err := inspect(executable)
	if err != nil || program.interpreter == "" {
		return files, err
	}
	files[path.Join("/", program.interpreter)] = program.interpreter
	loaded, err := loadedLibraries(memoryMap)
	if err != nil {
		return nil, err
	}
	for queue := program.needs; len(queue) > 0; queue = queue[1:] {
		name := path.Join(libraryDir, queue[0])
		library, ok := loaded[queue[0]]
		if !ok {
			return nil, fmt.Errorf("its library %s was not found", queue[0])
		}
		if files[name] == "" {
			files[name] = library.hostPath
			queue = append(queue, library.needs...)
		}
	}
	return files, nil
}

// loadedLibraries are keyed by the names under which the loader looks for them.
func loadedLibraries(memoryMap string) (map[string]object, error) {
	data, err := os.ReadFile(memoryMap)
	if err != nil {
		return nil, err
	}
	loaded := map[string]object{}
	for line := range strings.Lines(string(data)) {
		// ADDRESSES PERMISSIONS OFFSET DEVICE INODE PATH
		fields, rest, ok := strings.Cut(strings.TrimSpace(line), "/")
		if !ok || !strings.Contains(fields, " r-x") {
			continue
		}
		if library, err := inspect("/" + strings.TrimSuffix(rest, " (deleted)")); err == nil {
			loaded[path.Base(library.hostPath)] = library
			for _, name := range library.names {
				loaded[name] = library
			}
		}
	}
	return loaded, nil
}

// object is an executable or a shared library.
type object struct {
	hostPath, interpreter string
	names, needs          []string
}

func inspect(hostPath string) (object, error) {
	f, err := elf.Open(hostPath)
	if err != nil {
		return object{}, err
	}
	defer f.Close()
	o := object{hostPath: hostPath}
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			if err != nil {
				return object{}, err
			}
			o.interpreter = strings.TrimRight(string(name), "\x00")
		}
	}
	if o.names, err = f.DynString(elf.DT_SONAME); err != nil {
		return object{}, err
	}
	o.needs, err = f.ImportedLibraries()
	return o, err
}
