package pythontest

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Index is a simple repository of wheels.
type Index struct {
	// URL is what pip takes as its index.
	URL  string
	host string

	mu       sync.Mutex
	wheels   []Wheel
	requests int
	hook     http.HandlerFunc
	login    string
}

// StartIndex listens on a free port of host, one of this machine's addresses.
func StartIndex(t testing.TB, host string, wheels ...Wheel) *Index {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	i := &Index{URL: "http://" + listener.Addr().String() + "/simple/", host: host, wheels: wheels}
	server := &http.Server{Handler: i, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	t.Cleanup(func() { _ = server.Close() })
	return i
}

// Args are the build arguments that send pip here.
func (i *Index) Args() map[string]string {
	return map[string]string{"PIP_INDEX_URL": i.URL, "PIP_TRUSTED_HOST": i.host}
}

// Env sends the installers of this host here and nowhere else, whatever the user's own settings are.
func (i *Index) Env() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "UV_") {
			env[name] = ""
		}
	}
	for name, value := range map[string]string{
		"PIP_INDEX_URL": i.URL, "PIP_TRUSTED_HOST": i.host, "PIP_CONFIG_FILE": os.DevNull, "PIP_NO_CACHE_DIR": "1", "PIP_RETRIES": "0",
		"UV_NO_CONFIG": "1", "UV_NO_CACHE": "1", "UV_PYTHON_DOWNLOADS": "never", "no_proxy": i.host, "NO_PROXY": i.host,
	} {
		env[name] = value
	}
	return env
}

func (i *Index) locked(do func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	do()
}

// Add publishes wheels.
func (i *Index) Add(wheels ...Wheel) { i.locked(func() { i.wheels = append(i.wheels, wheels...) }) }

// RequireLogin refuses requests without this user and password.
func (i *Index) RequireLogin(user, password string) {
	i.locked(func() { i.login = user + ":" + password })
}

// Intercept has hook answer every request. Nil ends that.
func (i *Index) Intercept(hook http.HandlerFunc) { i.locked(func() { i.hook = hook }) }

// Offline is a hook that drops the connection.
func Offline(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Requests counts all that came, answered or not.
func (i *Index) Requests() (n int) {
	i.locked(func() { n = i.requests })
	return n
}

func (i *Index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	i.requests++
	wheels, hook, login := i.wheels, i.hook, i.login
	i.mu.Unlock()
	if hook != nil {
		hook(w, r)
		return
	}
	if user, password, _ := r.BasicAuth(); login != "" && login != user+":"+password {
		http.Error(w, "log in", http.StatusUnauthorized)
		return
	}
	var links strings.Builder
	for _, wheel := range wheels {
		switch r.URL.Path {
		case "/files/" + wheel.FileName():
			_, _ = w.Write(wheel.Bytes())
			return
		case "/simple/" + strings.ToLower(strings.ReplaceAll(wheel.Name, "_", "-")) + "/":
			fmt.Fprintf(&links, "<a href=\"/files/%[1]s#sha256=%[2]x\">%[1]s</a>\n", wheel.FileName(), sha256.Sum256(wheel.Bytes()))
		}
	}
	if links.Len() == 0 {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/html")
	fmt.Fprintf(w, "<!DOCTYPE html>\n<html><body>\n%s</body></html>\n", &links)
}
