package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/importer"
	"github.com/slipway-ml/slipway/internal/importer/manifest"
)

func (a *app) importCommand() *cobra.Command {
	var args []string
	var strict bool
	cmd := &cobra.Command{
		Use:   "import -f FILE",
		Short: "Turn other systems' manifests into documents, with no server",
		Long: `Turn manifests of KServe, Seldon Core, Yatai, Dynamo and OpenModelZ into documents.
Related objects are joined, so give them all at once. Directories are searched to any depth.

The documents go to standard output. The report goes to standard error, and has
the path and value of each field that was not carried over.

It exits 2 if an object is refused or unreadable, or if there is nothing to import.`,
		Example: `  slipway import -f manifests/ > services.yaml
  kubectl get inferenceservices,trainedmodels -A -o yaml | slipway import -f -
  slipway import -f iris.yaml --strict | slipway apply -f -
  slipway import -f manifests/ -o json 2> report.json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := a.importFiles(cmd.Context(), args)
			if err != nil {
				return err
			}
			code, verdict := judgeImport(result, strict)
			if code == exitDone || !strict {
				if err := a.printImported(result); err != nil {
					return err
				}
			}
			if err := a.reportImport(result, verdict); err != nil {
				return err
			}
			return exitWith(code)
		},
	}
	fileFlag(cmd, &args)
	cmd.Flag("file").Usage = "a `FILE` of manifests, a directory of them, or - for standard input; can repeat"
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 if any field is lost, and print no document unless all is well")
	return cmd
}

func (a *app) importFiles(ctx context.Context, args []string) (manifest.Result, error) {
	return interruptible(ctx, func() (manifest.Result, error) {
		var others []manifest.Report
		found, err := documents.ReadTree(args, a.in, func(name string) {
			others = append(others, manifest.Report{Source: manifest.Source{File: name}, Outcome: manifest.Skipped, Reason: "it has no apiVersion and no kind"})
		})
		if err != nil {
			return manifest.Result{}, BadInput(err)
		}
		var files []manifest.File
		for _, file := range found {
			files = append(files, manifest.File{Name: file.Name, Data: file.Data})
		}
		result := importer.Import(files, a.namespace)
		result.Objects = append(result.Objects, others...)
		return result, nil
	})
}

// judgeImport returns the exit code and, for a failure, why.
func judgeImport(r manifest.Result, strict bool) (code int, verdict string) {
	switch {
	case r.Count(manifest.Refused)+r.Count(manifest.Unreadable) > 0:
		return exitBadInput, "some of the input is refused or unreadable; mend it or leave it out"
	case r.Count(manifest.Imported) == 0:
		return exitBadInput, "the input has nothing to import; `slipway help import` names the systems that it knows"
	case strict && slices.ContainsFunc(r.Objects, func(o manifest.Report) bool { return len(o.Lost) > 0 }):
		return exitFailed, "fields are lost; take them out of the input, or do without --strict"
	}
	return exitDone, ""
}

func (a *app) printImported(r manifest.Result) error {
	if a.wantsJSON() {
		for _, doc := range r.Documents {
			if err := a.printJSON(doc); err != nil {
				return err
			}
		}
		return nil
	}
	text, err := manifest.YAML(r)
	if err == nil {
		_, err = a.out.Write(text)
	}
	return err
}
