package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/estimate"
	"github.com/slipway-ml/slipway/internal/importer/manifest"
	"github.com/slipway-ml/slipway/internal/scaffold"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const toStdout = "-"

type initOptions struct {
	name, runtime, model, file string
	include                    []string
	force                      bool
}

func (a *app) initCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init [DIR | URI]",
		Short: "Write a document for a directory or a model",
		Long: `Look at a directory, by default this one, or at a model's URI, and write a
document for it. It knows a Bento, a Dockerfile, a Python server, a compiled
program, and the models of the built-in runtimes. It needs no server.`,
		Example: `  slipway init
  slipway init ./server --model s3://models/iris
  slipway init hf://Qwen/Qwen3-0.6B
  slipway init pvc://weights/llama --runtime sglang -f -`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return badInputf("the argument is empty; name a directory or a URI, or leave it out")
			}
			return a.writeDocument(cmd.Context(), o, append(args, ".")[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "the service's `NAME` (default the directory's or the model's)")
	flags.StringVar(&o.runtime, "runtime", "", "take it for a model, and serve it by this `PRESET`, without a look at its files")
	flags.StringVar(&o.model, "model", "", "the `URI` or path of the model that the directory's code reads")
	flags.StringArrayVar(&o.include, "include", nil, "keep only the model's files that match this `GLOB`; can repeat")
	flags.StringVarP(&o.file, "file", "f", "", "the `FILE` to write, or - to print it (default service.yaml, in DIR if one is named)")
	flags.BoolVar(&o.force, "force", false, "overwrite the file if it exists")
	cmd.MarkFlagsMutuallyExclusive("runtime", "model")
	completeFlag(cmd, "runtime", completeRuntimes)
	return cmd
}

func (a *app) writeDocument(ctx context.Context, o initOptions, arg string) error {
	subject, err := modelURI(arg)
	if err != nil {
		return BadInput(err)
	}
	file, dir := cmp.Or(o.file, "service.yaml"), ""
	if info, err := os.Stat(subject); err == nil && info.IsDir() {
		file, dir = cmp.Or(o.file, filepath.Join(arg, file)), subject
	}
	if _, err := os.Lstat(file); err == nil && file != toStdout && !o.force {
		return badInputf("%s exists; pass --force to overwrite it, or name another file with -f", file)
	}
	g, err := o.guess(ctx, subject, dir)
	if unlisted, ok := errors.AsType[listingError](err); ok {
		return fmt.Errorf("%w\nWith --runtime, the document is written without a look at the model", unlisted.error)
	} else if err != nil {
		return fmt.Errorf("%s: %w", source.Redact(arg), err)
	}
	if err := relocate(&g.Spec, dir, file); err != nil {
		return err
	}
	doc := spec.ModelService{
		APIVersion: spec.APIVersion, Kind: spec.KindModelService, Spec: g.Spec,
		Metadata: spec.Metadata{Name: cmp.Or(o.name, nameOfModel(subject)), Namespace: a.namespace},
	}
	if err := doc.Validate(spec.Options{LocalPaths: true}); err != nil {
		return BadInput(err)
	}
	for _, note := range g.Notes {
		fmt.Fprintln(a.errs, note)
	}
	return a.deliverDocument(doc, file, o.force)
}

// guess takes dir for code, if it is one that has any, and all else for a model.
func (o initOptions) guess(ctx context.Context, subject, dir string) (g *scaffold.Guess, err error) {
	if o.runtime != "" {
		return scaffold.With(spec.Runtime(o.runtime), scaffold.ModelAt(subject, o.include)), nil
	}
	if dir != "" {
		if g, err = scaffold.Code(os.DirFS(dir)); err != nil {
			return nil, BadInput(err)
		}
	}
	switch {
	case g == nil && o.model != "":
		return nil, badInputf("--model is for a directory of code, and this has %s", noServer)
	case g == nil:
		return o.guessModel(ctx, scaffold.ModelAt(subject, o.include), dir != "")
	case o.model != "":
		uri, err := modelURI(o.model)
		g.SetModel(scaffold.ModelAt(uri, o.include))
		return g, BadInput(err)
	case o.include != nil:
		return nil, badInputf("--include chooses among a model's files, and this is code; name the model with --model")
	}
	return g, nil
}

const noServer = "no bento.yaml, Dockerfile, Python server that reads $PORT or is of FastAPI or Flask, or executable program"

// listingError is a source's, which has named the URI already.
type listingError struct{ error }

func (o initOptions) guessModel(ctx context.Context, m spec.Model, isDir bool) (*scaffold.Guess, error) {
	ctx, cancel := context.WithTimeout(ctx, sizeReadTimeout)
	defer cancel()
	f, listing, err := listModel(ctx, m)
	if entries, _ := os.ReadDir(m.URI); isDir && len(entries) == 0 {
		return nil, badInputf("it is empty, or cannot be read; name a directory with a server or a model, or a model's URI")
	} else if err != nil {
		return nil, listingError{err}
	}
	model, unread := estimate.Read(ctx, f.engine.Source, f.uri, listing)
	g, err := scaffold.Model(m, listing, model.Config)
	switch {
	case errors.Is(err, scaffold.ErrUnknownModel) && isDir:
		return nil, badInputf("cannot tell what this is: it has %s, and as a model %w.\nAdd a Dockerfile, or name a preset with --runtime; `slipway runtimes` lists them", noServer, err)
	case errors.Is(err, scaffold.ErrUnknownModel):
		return nil, badInputf("%w.\nName a preset with --runtime, or your own server's directory with this as its --model", err)
	case err == nil && unread != nil && g.Spec.Runtime == spec.RuntimeVLLM:
		g.Notes = append(g.Notes, fmt.Sprintf("Its config.json could not be read, so it is taken to generate text: %v", unread))
	}
	return g, BadInput(err)
}

// relocate has the local paths start at the document's file. Those that are not absolute start at dir.
func relocate(s *spec.ServiceSpec, dir, file string) error {
	document, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	relative := func(path string) string {
		path, _ = filepath.Rel(filepath.Dir(document), absolute(path)) // both are absolute
		if path != "." && filepath.IsLocal(path) {
			return "./" + path
		}
		return path
	}
	if s.Build != nil {
		s.Build.Context = relative(s.Build.Context)
	}
	for i := range s.Models {
		m := &s.Models[i]
		if !spec.IsLocalPath(m.URI) {
			continue
		}
		// Or each edit of the document would be new weights.
		if inside, _ := filepath.Rel(absolute(m.URI), document); file != toStdout && filepath.IsLocal(inside) && !strings.ContainsAny(inside, `*?[]{}\`) {
			m.Exclude = []string{"/" + inside}
		}
		// A clone and a download keep their own copies and notes there.
		for _, name := range []string{".git", ".cache"} {
			if _, err := os.Stat(filepath.Join(absolute(m.URI), name)); err == nil {
				m.Exclude = append(m.Exclude, "/"+name)
			}
		}
		m.URI = relative(m.URI)
	}
	return nil
}

// deliverDocument prints the file's name, or with no file the document.
func (a *app) deliverDocument(doc spec.ModelService, file string, force bool) error {
	text, err := manifest.YAML(manifest.Result{Documents: []spec.Document{{Service: &doc}}})
	switch {
	case err != nil:
	case file == toStdout:
	case force:
		err = renameio.WriteFile(file, text, 0o644, renameio.WithTempDir(filepath.Dir(file)))
	default:
		err = writeNew(file, text)
	}
	switch {
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return badInputf("%w; name another file with -f", err)
	case err != nil:
		return err
	case a.wantsJSON():
		return a.printJSON(doc)
	case file != toStdout:
		fmt.Fprintf(a.errs, "Next: slipway apply -f %s\n", file)
		text = []byte(file + "\n")
	}
	_, err = a.out.Write(text)
	return err
}

// writeNew fails if the file has appeared meanwhile.
func writeNew(file string, text []byte) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(file)
	}
	return err
}
