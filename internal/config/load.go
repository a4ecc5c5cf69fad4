package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// FileVariable names the settings file of a command that is given no --config.
const FileVariable = "SLIPWAY_CONFIG"

// Load starts from base, then applies the file, if one is named, and then the
// environment, where nats.url is SLIPWAY_NATS_URL. The error has a line for each mistake, and quotes no value.
func Load(file string, base Config) (Config, error) {
	mistakes := read(file, &base)
	return base, explained(mistakes)
}

// ForServer is [Load] for a command that runs on the operator's settings. It also heeds
// [FileVariable], and refuses a misspelt variable. Other commands run where variables are their user's.
func ForServer(file string, base Config) (Config, error) {
	mistakes := read(cmp.Or(file, os.Getenv(FileVariable)), &base)
	return base, explained(append(mistakes, misspeltVariables()...))
}

func read(file string, cfg *Config) (mistakes []string) {
	if file != "" {
		mistakes = fromFile(file, cfg)
	}
	return append(mistakes, fromEnvironment(reflect.ValueOf(cfg).Elem())...)
}

func explained(mistakes []string) error {
	if len(mistakes) == 0 {
		return nil
	}
	return errors.New(strings.Join(mistakes, "\n") + "\ndocs/configuration.md lists the settings")
}

// fromFile reads every YAML document, so that a stray --- hides no setting.
func fromFile(file string, cfg *Config) (mistakes []string) {
	data, err := os.ReadFile(file)
	if err != nil {
		return []string{"read the settings: " + err.Error()}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return mistakes
		} else if err != nil {
			return append(mistakes, syntaxMistake(file, err))
		}
		for _, m := range assign(document.Content[0], reflect.ValueOf(cfg).Elem(), "") {
			mistakes = append(mistakes, fmt.Sprintf("%s:%d: %s", file, m.line, m.text))
		}
	}
}

var parserError = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

func syntaxMistake(file string, err error) string {
	parts := parserError.FindStringSubmatch(err.Error())
	line, what := parts[1], parts[2]
	switch {
	case strings.Contains(what, "unknown anchor"):
		what = "a value that starts with * needs quotes, unless it names an anchor" // the parser would quote the password
	case strings.Contains(what, "cannot start any token"), strings.Contains(what, "tab character"):
		what += "; indent with spaces, not tabs, and put quotes around a value that starts with @, % or `"
	case strings.Contains(what, "mapping values are not allowed"):
		what += "; check the indentation, and that no Markdown fence or no-break space came with copied text"
	case strings.Contains(what, "UTF-8"), strings.Contains(what, "control characters"):
		what += "; save the file as UTF-8"
	}
	return strings.TrimSuffix(file+":"+line, ":") + ": invalid YAML: " + what
}
