package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestATokenFileIsReadForEachCall(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"version": %q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "token")
	var c *Client
	for _, token := range []string{"first", "renewed"} {
		err := os.WriteFile(file, []byte("\ufeff"+token+"\r\n"), 0o600)
		if err == nil && c == nil {
			c, err = New(server.URL, Options{TokenFile: file})
		}
		if err != nil {
			t.Fatal(err)
		}
		if info, err := c.Info(t.Context()); err != nil || info.Version != "Bearer "+token {
			t.Errorf("the server got %q (%v), want %s", info.Version, err, token)
		}
	}
}
