package dockerfile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// variables are those that a FROM line can use.
type variables map[string]string

func (v variables) Get(name string) (string, bool) {
	value, ok := v[name]
	return value, ok
}

func (v variables) Keys() []string { return slices.Sorted(maps.Keys(v)) }

func (f *File) expand(line int, word string, vars variables) (string, error) {
	result, _, err := shell.NewLex(rune(f.escape)).ProcessWord(word, vars)
	if err != nil {
		return "", f.invalid(line, "%w", err)
	}
	return result, nil
}

// globals follows BuildKit: a build argument counts only if it is automatic, or declared before the first FROM.
func (f *File) globals(declared []instructions.ArgCommand, target string, o Options) (variables, error) {
	platform, err := platforms.Parse(cmp.Or(o.Platform, "linux"))
	if err != nil {
		return nil, f.invalid(0, "%w; correct spec.build.platform", err)
	}
	platform = platforms.Normalize(platform)
	vars := variables{"TARGETSTAGE": cmp.Or(target, "default")}
	for _, side := range []string{"BUILD", "TARGET"} {
		maps.Copy(vars, variables{
			side + "PLATFORM": platforms.Format(platform), side + "OS": platform.OS, side + "OSVERSION": platform.OSVersion,
			side + "ARCH": platform.Architecture, side + "VARIANT": platform.Variant,
		})
	}
	for name := range vars {
		if value, given := o.Args[name]; given {
			vars[name] = value
		}
	}
	for _, command := range declared {
		for _, arg := range command.Args {
			if value, given := o.Args[arg.Key]; given {
				vars[arg.Key] = value
			} else if arg.Value != nil {
				if vars[arg.Key], err = f.expand(command.Location()[0].Start.Line, *arg.Value, vars); err != nil {
					return nil, err
				}
			}
		}
	}
	return vars, nil
}
