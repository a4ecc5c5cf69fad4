package documents

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Document is a valid document whose local paths exist.
type Document struct {
	Service spec.ModelService
	File    File
	root    *yaml.Node
}

// Ref names the document's service.
func (d Document) Ref() events.Ref {
	return events.ModelService(d.Service.Metadata.Namespace, d.Service.Metadata.Name)
}

// Parse validates every document and reports all problems, each as FILE:LINE.
// A namespace, if given, is the default and the only one allowed. The
// documents that could be read are returned with an error too.
func Parse(files []File, namespace string, limits config.Limits) ([]Document, error) {
	options := spec.Options{Namespace: namespace, LocalPaths: true, MaxBytes: limits.DocumentBytes, MaxModels: limits.Models}
	var docs []Document
	var errs []error
	first := map[events.Ref]string{}
	for _, file := range files {
		found, err := parseFile(file, options)
		docs, errs = append(docs, found...), append(errs, err)
		for _, doc := range found {
			ref, here := doc.Ref(), doc.at("metadata", "name")
			if there, twice := first[ref]; twice {
				errs = append(errs, fmt.Errorf("%s: service %s/%s appears twice; it is also at %s", here, ref.Namespace, ref.Name, there))
			} else {
				first[ref] = here
			}
			if namespace != "" && ref.Namespace != namespace {
				errs = append(errs, fmt.Errorf("%s: metadata.namespace: %q disagrees with -n %s; drop one of them",
					doc.at("metadata", "namespace"), ref.Namespace, namespace))
			}
			for _, local := range doc.Locals() {
				errs = append(errs, local.check())
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return docs, err
	}
	if len(docs) == 0 {
		return nil, errors.New("the input holds no document")
	}
	return docs, nil
}

func parseFile(file File, options spec.Options) ([]Document, error) {
	services, err := spec.Parse(file.Data, options)
	if err != nil {
		return nil, located(file.Name, err)
	}
	roots, _ := outline(file.Data) // without them, messages name no line
	docs := make([]Document, len(services))
	for i, service := range services {
		docs[i] = Document{Service: service, File: file}
		if len(roots) == len(services) {
			docs[i].root = roots[i]
		}
	}
	return docs, nil
}

func located(file string, err error) error {
	invalid, ok := errors.AsType[*spec.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	var errs []error
	for _, p := range invalid.Problems {
		where := position(file, p.Line)
		if p.Path != "" {
			where += ": " + p.Path
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, p.Message))
	}
	return errors.Join(errs...)
}
