package api

import (
	"fmt"
	"os"
	"path/filepath"
)

// DevFile is the file in which a running `slipway dev` says how to reach it.
const DevFile = "dev.json"

// Dev is the content of [DevFile].
type Dev struct {
	Server   string           `json:"server"`
	Token    string           `json:"token"`
	NATS     string           `json:"nats"`
	Registry string           `json:"registry"`
	PIDs     map[string][]int `json:"pids"`
}

// DefaultDevDir is where `slipway dev` runs without --dir, and where the CLI looks for it.
func DefaultDevDir() (string, error) {
	if dir := os.Getenv("SLIPWAY_DIR"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set SLIPWAY_DIR", err)
	}
	return filepath.Join(home, ".slipway"), nil
}
