package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load starts from base, then applies the file, if one is named, and then the
// environment, where nats.url is SLIPWAY_NATS_URL.
func Load(file string, base Config) (Config, error) {
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return Config{}, fmt.Errorf("read the settings: %w", err)
		}
		if err := decode(data, &base); err != nil {
			return Config{}, fmt.Errorf("%s: %w; docs/configuration.md lists the settings", file, err)
		}
	}
	return base, fromEnvironment("SLIPWAY", reflect.ValueOf(&base).Elem())
}

// decode reads every YAML document, so that a stray --- hides no setting.
func decode(data []byte, cfg *Config) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	for {
		if err := decoder.Decode(cfg); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

func fromEnvironment(variable string, v reflect.Value) error {
	if isSection(v.Type()) {
		for field, value := range v.Fields() {
			name := strings.ToUpper(wordBreak.ReplaceAllString(field.Tag.Get("yaml"), "${1}_$2"))
			if err := fromEnvironment(variable+"_"+name, value); err != nil {
				return err
			}
		}
		return nil
	}
	text := os.Getenv(variable)
	switch {
	case text == "":
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Slice:
		items := strings.Split(text, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		v.Set(reflect.ValueOf(items))
	default:
		if yaml.Unmarshal([]byte(text), v.Addr().Interface()) != nil {
			return fmt.Errorf("%s=%q is not a valid %s", variable, text, v.Type())
		}
	}
	return nil
}

// isSection tells a group of settings from one setting with a shape of its own.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]())
}
