// Package kube reaches a Kubernetes cluster the way Slipway does: it names and
// labels objects, and writes them only if they are still as they were read.
package kube

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Client is a connection to one cluster.
type Client struct {
	// Dynamic serves lists and watches. Writes belong to [Client.Apply] and [Client.Delete].
	Dynamic dynamic.Interface
	rest    *rest.RESTClient
}

// Connect reads a kubeconfig file or, given "", the pod's service account. It sends no request.
func Connect(kubeconfig string) (*Client, error) {
	cfg, err := load(kubeconfig)
	if err != nil {
		return nil, err
	}
	// A new service takes some twenty calls. The workers bound how many run at once, and the API server has its own fairness.
	cfg.QPS, cfg.Burst = 1000, 2000
	cfg.UserAgent = manager
	cfg.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(cfg))
	if err != nil {
		return nil, err
	}
	return &Client{Dynamic: dynamic.New(client), rest: client}, nil
}

func load(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		return rest.InClusterConfig()
	}
	// Not the deferred loader, which takes an empty file to mean the cluster that it runs in.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	cfg, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kubeconfig, err)
	}
	return cfg, nil
}

// Log opens a container's log. Of the options it honours Container, Follow,
// Previous, Timestamps, TailLines and SinceTime.
func (c *Client) Log(ctx context.Context, namespace, pod string, o corev1.PodLogOptions) (io.ReadCloser, error) {
	request := c.rest.Get().AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(pod).SubResource("log").
		Param("container", o.Container).
		Param("follow", strconv.FormatBool(o.Follow)).
		Param("previous", strconv.FormatBool(o.Previous)).
		Param("timestamps", strconv.FormatBool(o.Timestamps))
	if o.TailLines != nil {
		request.Param("tailLines", strconv.FormatInt(*o.TailLines, 10))
	}
	if o.SinceTime != nil {
		request.Param("sinceTime", o.SinceTime.UTC().Format(time.RFC3339))
	}
	return request.Stream(ctx)
}
