package bus

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Decode reads a CloudEvent in structured or binary mode from a NATS message
// or an HTTP request. With an error it also returns what it could read, so that
// a rejection can name its request.
func Decode(header map[string][]string, body []byte) (event.Event, error) {
	// NATS headers keep their case, and publishers disagree about it.
	fields := map[string]string{}
	for name, values := range header {
		if len(values) > 0 {
			fields[strings.ToLower(name)] = values[0]
		}
	}
	contentType := strings.ToLower(fields["content-type"])
	binary := fields["ce-specversion"]+fields["ce-id"]+fields["ce-type"] != ""
	e := event.New()
	var err error
	switch {
	case strings.HasPrefix(contentType, "application/cloudevents-batch"):
		err = errors.New("it is a batch; send one event at a time")
	case binary && !strings.HasPrefix(contentType, "application/cloudevents"):
		err = decodeBinary(&e, fields, body)
	default:
		err = decodeStructured(&e, bytes.TrimPrefix(body, []byte("\ufeff")))
	}
	if err == nil {
		err = validate(e)
	}
	if err != nil {
		return e, fault.Permanent(fault.InvalidEvent, "this is not a CloudEvent 1.0: %w", err)
	}
	return e, nil
}

func decodeStructured(e *event.Event, body []byte) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return errors.New("the body is not a JSON object, and there are no ce- headers")
	}
	text := func(name string) (value string) {
		_ = json.Unmarshal(fields[name], &value)
		return value
	}
	e.SetID(text("id"))
	e.SetSource(text("source"))
	if err := checkVersion(text("specversion")); err != nil {
		return err
	}
	// The SDK misreads data_base64 that follows a space, and panics if it is no string, so it gets the attributes alone.
	data := []byte(fields["data"])
	if encoded, ok := fields["data_base64"]; ok && json.Unmarshal(encoded, &data) != nil {
		return errors.New("data_base64 is not a string in base64")
	} else if !ok && bytes.HasPrefix(data, []byte(`"`)) {
		data = []byte(text("data"))
	}
	delete(fields, "data")
	delete(fields, "data_base64")
	attributes, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	var whole event.Event
	if err := json.Unmarshal(attributes, &whole); err != nil {
		return err
	}
	*e = whole
	setData(e, data)
	return nil
}

func decodeBinary(e *event.Event, fields map[string]string, body []byte) error {
	var problems []error
	for name, value := range fields {
		attribute, ok := strings.CutPrefix(name, "ce-")
		if !ok {
			continue
		}
		// The bindings call for percent-encoding, but the Go SDK sends none.
		if unescaped, err := url.PathUnescape(value); err == nil {
			value = unescaped
		}
		switch attribute {
		case "specversion", "datacontenttype", "dataschema":
		case "id":
			e.SetID(value)
		case "source":
			e.SetSource(value)
		case "type":
			e.SetType(value)
		case "subject":
			e.SetSubject(value)
		case "time":
			t, err := types.ParseTime(value)
			problems = append(problems, err)
			e.SetTime(t)
		default:
			e.SetExtension(attribute, value)
		}
	}
	// Clients such as curl label any body as a form, so the label is not trusted.
	setData(e, body)
	return cmp.Or(checkVersion(fields["ce-specversion"]), errors.Join(problems...))
}

// setData labels the data by what it is, JSON or YAML, so that the event reads
// back the same once written. No data is {}.
func setData(e *event.Event, data []byte) {
	trimmed := bytes.TrimSpace(data)
	if len(trimmed) == 0 || string(trimmed) == "null" {
		data, trimmed = []byte("{}"), nil
	}
	e.DataEncoded, e.DataBase64 = data, !utf8.Valid(data)
	e.SetDataContentType(event.ApplicationJSON)
	if e.DataBase64 || !json.Valid(data) || bytes.HasPrefix(trimmed, []byte(`"`)) {
		e.SetDataContentType("application/yaml")
	}
}

func checkVersion(version string) error {
	if version != event.CloudEventsVersionV1 {
		return fmt.Errorf(`its specversion must be "1.0", not %q`, version)
	}
	return nil
}

// validate gives the SDK's findings a stable order.
func validate(e event.Event) error {
	problems, invalid := errors.AsType[event.ValidationError](e.Validate())
	if !invalid {
		return nil
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		lines = append(lines, fmt.Sprintf("%s: %v", name, problems[name]))
	}
	return errors.New(strings.Join(lines, "; "))
}
