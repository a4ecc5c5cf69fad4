package protocol

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Client speaks to one server. Its calls are bounded only by their contexts.
type Client interface {
	// Load returns once the model answers with the entry's weights, in place of any others.
	Load(ctx context.Context, e multimodel.Entry) error
	// Unload returns once the server does not have the model, whether or not it had.
	Unload(ctx context.Context, name string) error
	// Has reports whether a model of this name answers.
	Has(ctx context.Context, name string) (bool, error)
	// List returns the names of all that do, or [ErrNoList].
	List(ctx context.Context) (map[string]bool, error)
}

// ErrNoList means that the server answers, and can be asked only about one model at a time.
var ErrNoList = errors.New("the server does not list its models")

// Endpoint says where a server is.
type Endpoint struct {
	HTTP *http.Client
	// Server and System are the base URLs of its port and of its system port.
	Server, System string
	// Repository is the directory of the models' files.
	Repository string
}

// Connect returns the client for a protocol that a document may name. It makes no call.
func Connect(p spec.LoadProtocol, at Endpoint) Client { return adapters[p].connect(at) }

// RefusalError is a server's answer that it has not done a thing.
type RefusalError struct {
	Status int
	// Words are the server's own.
	Words string
}

func (r *RefusalError) Error() string {
	return fmt.Sprintf("the server answered %d: %s", r.Status, r.Words)
}

const (
	maxAnswer = 32 << 20
	maxWords  = 500
)

// refusal finds the words in any of the shapes that servers give an error.
func refusal(status int, body []byte) *RefusalError {
	var flat struct{ Error, Message, Detail string }
	var nested struct{ Error struct{ Message string } }
	_, _ = json.Unmarshal(body, &flat), json.Unmarshal(body, &nested) // What does not fit stays empty.
	words := cmp.Or(flat.Error, nested.Error.Message, flat.Message, flat.Detail, strings.TrimSpace(string(body)), http.StatusText(status))
	if len(words) > maxWords {
		words = words[:maxWords] + "..."
	}
	return &RefusalError{status, strings.Join(strings.Fields(strings.ToValidUTF8(words, "")), " ")}
}

// refused returns the refusal in err, or one with no status.
func refused(err error) RefusalError {
	if r, ok := errors.AsType[*RefusalError](err); ok {
		return *r
	}
	return RefusalError{}
}

type object = map[string]any

// call sends a body, if there is one, as JSON. Any answer but a 2xx is a [RefusalError].
func (at Endpoint) call(ctx context.Context, method, url string, body object) ([]byte, error) {
	var sent []byte
	if body != nil {
		sent, _ = json.Marshal(body) // It holds only text and booleans.
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(sent))
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := at.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err == nil && resp.StatusCode/100 != 2 {
		return nil, refusal(resp.StatusCode, answer)
	}
	return answer, err
}

// until asks, ever less often, until done. If ctx ends first, the error starts with unmet.
func until(ctx context.Context, unmet string, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if ok, err := done(); ok || err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", unmet, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// confirmUnload takes the outcome of an unload call. Some servers refuse
// one for a model that they lack, and some answer before it is gone.
func confirmUnload(ctx context.Context, c Client, name string, outcome error) error {
	if outcome != nil && refused(outcome).Status == 0 {
		return outcome
	}
	return until(ctx, "the server took the unload, and still has the model", func() (bool, error) {
		has, err := c.Has(ctx, name)
		if has {
			return false, outcome
		}
		return err == nil, err
	})
}

// listed is Has for a server that has only a list.
func listed(ctx context.Context, c Client, name string) (bool, error) {
	names, err := c.List(ctx)
	return names[name], err
}
