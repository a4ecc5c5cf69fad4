package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/internal/config"
)

const startAdvice = "Start a server with `slipway dev`, or name one with --server or SLIPWAY_SERVER."

// connect returns a client of the server. It sends nothing.
func (a *app) connect() (*client.Client, error) {
	server, token, err := a.credentials()
	if err != nil {
		return nil, exitError{fmt.Errorf("%w\n%s", err, startAdvice), exitNoAnswer}
	}
	c, err := client.New(server, token)
	return c, BadInput(err)
}

// credentials finds the server and its token. The token of `slipway dev` is for that server alone.
func (a *app) credentials() (server, token string, err error) {
	server = cmp.Or(a.server, os.Getenv("SLIPWAY_SERVER"))
	token = strings.TrimSpace(cmp.Or(a.token, os.Getenv("SLIPWAY_TOKEN")))
	dev, err := readDev()
	if err != nil && server == "" {
		return "", "", err
	}
	server = cmp.Or(server, dev.Server)
	if token == "" && strings.TrimRight(server, "/") == dev.Server {
		token = dev.Token
	}
	return server, token, nil
}

func readDev() (api.Dev, error) {
	dir, err := api.DefaultDevDir()
	if err != nil {
		return api.Dev{}, fmt.Errorf("no server: %w", err)
	}
	file := filepath.Join(dir, api.DevFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return api.Dev{}, fmt.Errorf("no server: none is named, and there is no %s", file)
	} else if err != nil {
		return api.Dev{}, fmt.Errorf("no server: %w", err)
	}
	var dev api.Dev
	if err := json.Unmarshal(data, &dev); err != nil || dev.Server == "" {
		return api.Dev{}, fmt.Errorf("no server: %s names none", file)
	}
	return dev, nil
}

// devDir holds a token and files that change all the time, so it is never uploaded or watched.
func devDir() string {
	dir, err := api.DefaultDevDir()
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return ""
	}
	return dir
}

// limitsOf takes the default for each limit that the server leaves out.
func limitsOf(info api.Info) config.Limits {
	l := config.Default().Limits
	l.DocumentBytes = cmp.Or(info.Limits.DocumentBytes, l.DocumentBytes)
	l.Models = cmp.Or(info.Limits.Models, l.Models)
	l.ModelFiles = cmp.Or(info.Limits.ModelFiles, l.ModelFiles)
	l.UploadBytes = cmp.Or(info.Limits.UploadBytes, l.UploadBytes)
	return l
}
