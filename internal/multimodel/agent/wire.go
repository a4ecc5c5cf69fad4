package agent

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel"
)

// The files of a sidecar's roster directory.
const (
	// RosterFile holds a [multimodel.Roster] as JSON.
	RosterFile = "roster.json"
	// KeyFile holds, in base64, the ed25519 public key that a roster which is sent must be signed for.
	KeyFile = "key.pub"
)

// The routes of a sidecar's control port. The first two take the query wait=DURATION, and answer a [multimodel.Status].
const (
	RosterPath = "/roster"
	StatusPath = "/status"
	ReadyPath  = "/ready"
)

// maxMessage is well above what a ConfigMap can hold.
const maxMessage = 16 << 20

// ErrSignature means that a roster was not signed with the key that a sidecar knows.
var ErrSignature = errors.New("the roster is not signed with this replica's key")

type signed struct {
	Roster    json.RawMessage `json:"roster"`
	Signature []byte          `json:"signature"`
}

// Sign returns the body of a POST to [RosterPath].
func Sign(key ed25519.PrivateKey, r multimodel.Roster) []byte {
	roster, _ := json.Marshal(r) // It holds only text and numbers.
	body, _ := json.Marshal(signed{roster, ed25519.Sign(key, roster)})
	return body
}

// Verify undoes [Sign].
func Verify(key ed25519.PublicKey, body []byte) (r multimodel.Roster, err error) {
	var s signed
	if json.Unmarshal(body, &s) != nil || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, s.Roster, s.Signature) {
		return r, ErrSignature
	}
	err = json.Unmarshal(s.Roster, &r)
	return r, err
}

// Send gives what [Sign] returned to the sidecar whose control port is at the base
// URL, or with no body only asks. The sidecar waits up to wait for its work to end.
func Send(ctx context.Context, client *http.Client, base string, body []byte, wait time.Duration) (status multimodel.Status, err error) {
	method, path := http.MethodPost, RosterPath
	if body == nil {
		method, path = http.MethodGet, StatusPath
	}
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s%s?wait=%dms", base, path, wait.Milliseconds()), bytes.NewReader(body))
	if err != nil {
		return status, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return status, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(io.LimitReader(resp.Body, maxMessage)).Decode(&status)
	case http.StatusForbidden:
		err = ErrSignature
	default:
		err = fmt.Errorf("the agent answered %s", resp.Status)
	}
	return status, err
}
