package events

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
)

// ContentType marks a message as a structured CloudEvent.
const ContentType = event.ApplicationCloudEventsJSON

// New returns an event with a random id. Set an id of your own, such as a CI
// run's, to make sending it again safe. Data is encoded as JSON, and nil as {}.
func New(source string, ref Ref, name Name, data any) (event.Event, error) {
	if data == nil {
		data = struct{}{}
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return event.Event{}, fmt.Errorf("encode the data of %s: %w", name, err)
	}
	e := event.New(event.CloudEventsVersionV1)
	e.SetID(rand.Text())
	e.SetSource(source)
	e.SetType(name.Type())
	e.SetSubject(ref.String())
	e.SetTime(time.Now())
	e.SetDataContentType(event.ApplicationJSON)
	e.DataEncoded = encoded
	return e, e.Validate()
}
