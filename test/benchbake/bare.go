package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// startBare shows what the registry alone allows: it sends the shards as they are, hashed beforehand, and makes no image.
func (s *site) startBare() (running, error) {
	shards, err := filepath.Glob(filepath.Join(s.context, "model", "*.safetensors"))
	if err != nil {
		return running{}, err
	}
	unsent := map[string]string{}
	for _, shard := range shards {
		if unsent[shard], err = digestOf(shard); err != nil {
			return running{}, err
		}
	}
	return running{pids: []int{os.Getpid()}, mover: os.Getpid(), build: func() error {
		defer clear(unsent)
		var group errgroup.Group
		for shard, digest := range unsent {
			group.Go(func() error { return s.putBlob(shard, digest) })
		}
		return group.Wait()
	}}, nil
}

func digestOf(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), err
}

func (s *site) putBlob(file, digest string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	location, err := s.send(http.MethodPost, "http://"+s.registry+"/v2/bare/blobs/uploads/", nil, 0)
	if err == nil {
		_, err = s.send(http.MethodPut, location+"&digest="+digest, f, info.Size())
	}
	return err
}

func (s *site) send(method, url string, body io.Reader, size int64) (location string, err error) {
	req, err := http.NewRequestWithContext(s.ctx, method, url, body)
	if err != nil {
		return "", err
	}
	req.ContentLength = size
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s", method, url, resp.Status)
	}
	return resp.Header.Get("Location"), nil
}
