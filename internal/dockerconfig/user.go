package dockerconfig

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
)

const helperTimeout = time.Minute

// File returns this process's Docker config, or nil if it has none.
func File() []byte {
	dir := os.Getenv("DOCKER_CONFIG")
	if home, err := os.UserHomeDir(); dir == "" && err == nil {
		dir = filepath.Join(home, ".docker")
	}
	config, _ := os.ReadFile(filepath.Join(dir, "config.json")) // Without it, the refusal says what is missing.
	return config
}

// Mounted reports whether this process's Docker config is a Kubernetes Secret.
func Mounted() bool {
	dir := os.Getenv("DOCKER_CONFIG")
	_, err := os.Lstat(filepath.Join(dir, "..data")) // The kubelet keeps a Secret's files there.
	return dir != "" && err == nil
}

// Own returns this process's login as Docker would find it, credential helpers included.
func Own(ctx context.Context, repository authn.Resource) (authn.AuthConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	// A helper cannot be interrupted, only left behind.
	found := make(chan *authn.AuthConfig, 1)
	go func() {
		var login *authn.AuthConfig
		if auth, err := authn.DefaultKeychain.Resolve(repository); err == nil {
			login, _ = auth.Authorization()
		}
		found <- login
	}()
	select {
	case login := <-found:
		if login != nil {
			return *login, nil
		}
	case <-ctx.Done():
	}
	// The cause is left out, since it may quote the file.
	return authn.AuthConfig{}, errors.New("the Docker config's entry for " + repository.RegistryStr() + " cannot be read: check the file and its credential helper")
}
