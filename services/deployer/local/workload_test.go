package local

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestExpand(t *testing.T) {
	paths := hostPaths{"/app": "/h/$$/app", "/app/model": "/tree", "/mnt/models/w": "/w"}
	vars := map[string]string{"A": "/app/$(B)", "B": "b", "EMPTY": ""}
	for text, want := range map[string]string{
		"/app":                          "/h/$$/app",
		"--config=/app/model/c.json":    "--config=/tree/c.json",
		"/app/models":                   "/h/$$/app/models",
		"/usr/lib:/mnt/models/w:/app/x": "/usr/lib:/w:/h/$$/app/x",
		`{"dir": "/mnt/models/w"}`:      `{"dir": "/w"}`,
		"cat /mnt/models/w/é;ls":        "cat /w/é;ls",
		"file:///mnt/models/w/x":        "file:///w/x",
		"/application":                  "/application",
		"/srv/app":                      "/srv/app",
		"/mnt/models/w-2":               "/mnt/models/w-2",
		"--url=http://app:80/app?x=/app /mnt/models/w": "--url=http://app:80/app?x=/app /w",
		"$(A) $(B)/app":     "/app/$(B) b/app",
		"$$(B) $$$(B) $$":   "$(B) $b $",
		"$(C) $B $( $(B":    "$(C) $B $( $(B",
		"[$(EMPTY)] $() a$": "[] $() a$",
	} {
		if got := paths.expand(text, vars); got != want {
			t.Errorf("expand(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCommandAndArgsOverrideAsInKubernetes(t *testing.T) {
	img := image.Unpacked{Config: v1.Config{Entrypoint: []string{"entry", "$(B)"}, Cmd: []string{"cmd"}}}
	for want, s := range map[string]spec.ServiceSpec{
		"entry $(B) cmd": {},
		"entry $(B) b":   {Args: []string{"$(B)"}},
		"mine":           {Command: []string{"mine"}},
		"mine b":         {Command: []string{"mine"}, Args: []string{"$(B)"}},
	} {
		w := workload{spec: s, image: img}
		if got := strings.Join(w.arguments(hostPaths{}, map[string]string{"B": "b"}), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatTheServerIsGiven(t *testing.T) {
	f := newFixture(t)
	rev := f.revision(1, "a", 1, "OVERRIDDEN=document", "PORT=1", "FILE=$(MODEL_DIR_MY_WEIGHTS)/weights.txt", "EARLY=$(LATE)", "LATE=x")
	rev.Document.Spec.Args = []string{"--port=$(PORT)", "; rm $HOME", "/app/note.txt", "/app/model/weights.txt"}
	rev.Document.Spec.Models[0].MountPath = "/app/model/"
	got := f.ask(f.deploy(rev, nil))

	if got.Weights != "a" || got.Note != "as built" || !slices.Equal(got.Args[:2], []string{"--port=" + got.Port, "; rm $HOME"}) {
		t.Errorf("answer = %+v", got)
	}
	for file, want := range map[string]string{
		got.Args[2]: "as built", got.Args[3]: "a", got.Env["FILE"]: "a", filepath.Join(got.Dir, "model/weights.txt"): "a",
	} {
		if data, err := os.ReadFile(file); string(data) != want {
			t.Errorf("%s holds %q, %v", file, data, err)
		}
	}
	for name, want := range map[string]string{
		"OVERRIDDEN": "document", "EARLY": "$(LATE)", "FROM_IMAGE": filepath.Dir(got.Args[2]) + "/lib", "PATH": os.Getenv("PATH"),
	} {
		if got.Env[name] != want {
			t.Errorf("%s = %q, want %q", name, got.Env[name], want)
		}
	}
}

func TestWritesStayWithTheReplica(t *testing.T) {
	f := newFixture(t)
	a := f.revision(1, "a", 1)
	url := f.deploy(a, nil)
	response, err := http.Get(url + "/scribble")
	must(0, err)
	response.Body.Close()
	if got := f.ask(url).Note; got != "scribbled" {
		t.Fatalf("note = %q", got)
	}
	f.deploy(f.revision(2, "b", 1), a)
	if got := f.ask(url).Note; got != "as built" {
		t.Errorf("the next revision of the same image reads %q", got)
	}
}

func TestFindingTheProgram(t *testing.T) {
	f := newFixture(t)
	var mainframe bytes.Buffer
	must(0, binary.Write(&mainframe, binary.LittleEndian, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_S390), Version: 1,
	}))
	f.image = f.push(v1.Config{WorkingDir: "/app", Env: []string{"PATH=/opt/bin"}}, map[string]string{
		"app/run": "#!/bin/sh\n", "opt/bin/tool": "#!/bin/sh\n", "app/data.txt": "", "app/mainframe": mainframe.String(),
		"app/crlf": "#!/bin/sh\r\n", "app/plain": "echo\n",
	})
	for command, want := range map[string]string{
		"/app/run": "", "./run": "", "tool": "", "/opt/bin/tool": "", "sh": "", "/only/in/the/base/sh": "",
		"":               "set spec.command",
		"/app/sh":        `"/app/sh" is not in the image`,
		"./sh":           "working directory",
		"no-such-thing":  "PATH",
		"/app/data.txt":  "chmod +x",
		"/app/mainframe": "a Linux program for s390",
	} {
		rev := f.revision(1, "a", 1)
		rev.Document.Spec.Command = strings.Fields(command)
		switch err := f.Prepare(t.Context(), rev); {
		case err == nil && want == "":
		case err == nil, want == "", !strings.Contains(err.Error(), want),
			fault.Of(err).Reason != fault.CommandNotFound, fault.Of(err).Kind != fault.KindPermanent:
			t.Errorf("%q: got %v, want %q", command, err, want)
		}
	}
	for command, want := range map[string]string{"./crlf": "CRLF", "./plain": "needs a #! line"} {
		rev := f.revision(1, "a", 1)
		rev.Document.Spec.Command = []string{command}
		if report := f.until(f.goal(rev, nil), failed); !says(want)(report) {
			t.Errorf("%q: got %v, want %q", command, report.Problem, want)
		}
	}
}
