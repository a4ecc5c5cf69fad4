package dev

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	identityFile = "identity.json"

	loopback        = "127.0.0.1"
	defaultListen   = loopback + ":7420"
	defaultNATS     = loopback + ":4222"
	defaultRegistry = loopback + ":5000"

	// Free ports come from below the local target's range and the kernel's
	// ephemeral one, so that nothing takes them while dev is down.
	firstFreePort, freePorts = 10000, 10000

	// releaseWait is how long the processes of a killed run get to let go of its lock and ports.
	releaseWait = time.Second
	releasePoll = 20 * time.Millisecond
)

// identity is what stays the same across the runs in one directory.
type identity struct {
	Token  string        `json:"token"`
	Target config.Target `json:"target"`
	Listen string        `json:"listen"`
	NATS   string        `json:"nats"`
	// Registry is part of every image reference in the record, so it can never change.
	Registry    string `json:"registry"`
	OwnRegistry bool   `json:"ownRegistry"`
}

// loadIdentity returns the directory's identity, or a new one, with every port of it free.
func loadIdentity(ctx context.Context, dir string, cfg config.Config) (identity, error) {
	file := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(file)
	var id identity
	switch {
	case errors.Is(err, fs.ErrNotExist):
		id = identity{Token: rand.Text(), Target: cfg.Target, Registry: cfg.Registry.Address, OwnRegistry: cfg.Registry.Address == ""}
	case err != nil:
		return id, err
	case json.Unmarshal(data, &id) != nil || id.Token == "":
		return id, badInput("%s is damaged; restore it, or pass another --dir", file)
	}
	if err := id.admit(dir, cfg); err != nil {
		return id, err
	}
	if err := id.pickPorts(cfg.API.Listen); err != nil {
		return id, err
	}
	// The check matters most for the API, whose port several planners would share with a stranger.
	if err := awaitFree(ctx, id.Listen); err != nil {
		return id, fmt.Errorf("the API cannot listen: %w; free that address, or pass another --listen", err)
	}
	if err := awaitFree(ctx, id.NATS); err != nil {
		return id, fmt.Errorf("NATS cannot listen: %w; free that address, or change it in %s", err, file)
	}
	if id.OwnRegistry {
		if err := awaitFree(ctx, id.Registry); err != nil {
			return id, fmt.Errorf("the registry cannot listen: %w; free that address, which the images in %s are named by, or pass another --dir", err, dir)
		}
	}
	return id, nil
}

// admit refuses settings under which the directory's revisions could not run.
func (id identity) admit(dir string, cfg config.Config) error {
	const advice = "or pass another --dir"
	switch {
	case id.Target != cfg.Target && id.Target == config.TargetLocal:
		return badInput("%s was made for the local target; leave out --kubeconfig, %s", dir, advice)
	case id.Target != cfg.Target:
		return badInput("%s was made for Kubernetes; pass its --kubeconfig and --registry %s, %s", dir, id.Registry, advice)
	case id.OwnRegistry && cfg.Registry.Address != "":
		return badInput("%s keeps its images in its own registry; leave out --registry, %s", dir, advice)
	case !id.OwnRegistry && cfg.Registry.Address != id.Registry:
		return badInput("%s keeps its images in %s; pass --registry %[2]s, %s", dir, id.Registry, advice)
	}
	return nil
}

// pickPorts fills in the addresses that the identity lacks. Only a dev on the
// usual address takes the usual ports, so that a second one leaves them alone.
func (id *identity) pickPorts(listen string) (err error) {
	var taken []int
	pick := func(address *string, host, usual string) {
		if *address == "" && err == nil {
			*address, err = freeAddress(host, usual, taken)
		}
		_, port, _ := splitAddress(*address)
		taken = append(taken, port)
	}
	host, port, _ := splitAddress(listen)
	usualAPI, usualNATS, usualRegistry := "", "", ""
	switch {
	case listen == "":
		host, usualAPI = loopback, defaultListen
	case port != 0:
		id.Listen = listen
	case id.Listen != "":
		_, kept, _ := splitAddress(id.Listen)
		id.Listen = net.JoinHostPort(host, strconv.Itoa(kept))
	}
	pick(&id.Listen, host, usualAPI)
	if id.Listen == defaultListen {
		usualNATS, usualRegistry = defaultNATS, defaultRegistry
	}
	pick(&id.NATS, loopback, usualNATS)
	pick(&id.Registry, loopback, usualRegistry)
	return err
}

func freeAddress(host, usual string, taken []int) (string, error) {
	if usual != "" && tryListen(usual) == nil {
		return usual, nil
	}
	for _, offset := range mathrand.Perm(freePorts) {
		if slices.Contains(taken, firstFreePort+offset) {
			continue
		}
		address := net.JoinHostPort(host, strconv.Itoa(firstFreePort+offset))
		if err := tryListen(address); err == nil {
			return address, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return "", badInput("%w; see --listen", err)
		}
	}
	return "", fault.Transient(fault.PortInUse, "no port from %d to %d is free", firstFreePort, firstFreePort+freePorts-1)
}

func awaitFree(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, releaseWait)
	defer cancel()
	for {
		err := tryListen(address)
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return badInput("%w", err)
		}
		select {
		case <-ctx.Done():
			return fault.Transient(fault.PortInUse, "another program holds %s", address)
		case <-time.After(releasePoll):
		}
	}
}

func tryListen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func splitAddress(address string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(text, 10, 16)
	return host, int(number), err
}

// serverURL names loopback when the API listens on every address.
func (id identity) serverURL() string {
	host, port, _ := splitAddress(id.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = loopback
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(port))
}
