package compat

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/test/rig"
)

// surface lists what others can depend on, one fact a line, so that an addition changes no line.
func surface(t *testing.T) []string {
	exported := goFacts(t)
	all := slices.Concat(exported, commandFacts(t), fieldFacts("setting ", reflect.TypeFor[config.Config](), "yaml", map[reflect.Type]bool{}))
	for _, reason := range fault.Reasons() {
		all = append(all, "reason "+string(reason))
	}
	for prefix, types := range recordTypes {
		for _, typ := range types {
			all = append(all, fieldFacts("record "+prefix+" ", typ, "json", map[reflect.Type]bool{})...)
		}
	}
	// Other tests hold these descriptions to the code.
	for label, pattern := range map[string]string{
		"http": "internal/openapi/openapi.yaml", "event": "docs/schemas/events/*.json", "document": "docs/schemas/*.json", "chart": "deploy/chart/values.schema.json",
	} {
		for _, name := range must(filepath.Glob(filepath.Join(rig.Root(), pattern))) {
			var schema map[string]any
			check(t, yaml.Unmarshal(must(os.ReadFile(name)), &schema))
			// Schemas repeat their definitions, and those of Kubernetes are its own to keep.
			definitions, _ := schema["$defs"].(map[string]any)
			for name, definition := range definitions {
				if slices.Contains(exported, "go spec."+name+" type struct") || slices.Contains(exported, "go events."+name+" type struct") {
					all = append(all, schemaFacts("schema "+name, definition)...)
				}
			}
			delete(schema, "$defs")
			base, _, _ := strings.Cut(filepath.Base(name), ".")
			all = append(all, schemaFacts(label+" "+base, schema)...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func stillOffers(t *testing.T, f fixture, offered []string) {
	was := strings.Split(strings.TrimSpace(string(must(os.ReadFile(f.path(surfaceFile))))), "\n")
	if err := lost(was, offered); err != nil {
		t.Error(err)
	}
}

// fieldFacts gives the path and the kind of each value that a type is written with. It stops at other modules' types and at
// those of pkg/, which goFacts has.
func fieldFacts(path string, typ reflect.Type, tag string, within map[reflect.Type]bool) (all []string) {
	writesItself := typ.Implements(reflect.TypeFor[json.Marshaler]()) || typ.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer:
		return fieldFacts(path, typ.Elem(), tag, within)
	case writesItself, within[typ], typ.PkgPath() == "time", kind == reflect.Struct && typ.Name() != "" && !strings.Contains(typ.PkgPath(), "slipway/internal/"):
		return []string{path + " " + typ.Name()}
	case kind == reflect.Slice:
		return fieldFacts(path+"[]", typ.Elem(), tag, within)
	case kind == reflect.Map:
		return fieldFacts(path+".*", typ.Elem(), tag, within)
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	within[typ] = true
	defer delete(within, typ)
	for field := range typ.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get(tag), ","); {
		case name == "" && field.Anonymous:
			all = append(all, fieldFacts(path, field.Type, tag, within)...)
		case name != "-" && field.IsExported():
			all = append(all, fieldFacts(path+"."+cmp.Or(name, field.Name), field.Type, tag, within)...)
		}
	}
	return all
}

// schemaFacts gives the names, types and values of a JSON Schema or an OpenAPI document, and leaves out its prose and its bounds.
func schemaFacts(path string, node any) (all []string) {
	switch node := node.(type) {
	case map[string]any:
		if in, isParameter := node["in"].(string); isParameter {
			path += fmt.Sprint(".", in, ":", node["name"])
		}
		for key, value := range node {
			fields, isMap := value.(map[string]any)
			switch {
			case key == "properties" && isMap:
				for name, field := range fields {
					all = append(all, schemaFacts(path+"."+name, field)...)
				}
			case !isMap && slices.Contains([]string{"type", "$ref", "enum", "const", "required", "operationId"}, key):
				list, isList := value.([]any)
				if !isList {
					list = []any{value}
				}
				for _, one := range list {
					all = append(all, fmt.Sprint(path, " ", key, " ", one))
				}
			default:
				all = append(all, schemaFacts(path+"/"+key, value)...)
			}
		}
		if len(all) == 0 {
			all = []string{path}
		}
	case []any:
		for _, item := range node {
			all = append(all, schemaFacts(path, item)...)
		}
	}
	return all
}
