package kube

import (
	"fmt"
	"net/http"
)

// PodProxy returns a client and a base URL that reach a pod's port through the API server, and so need no route to the pod.
func (c *Client) PodProxy(namespace, pod string, port int) (client *http.Client, base string) {
	// The transport adds Slipway's credentials to every request, so a pod must not choose where the next one goes.
	client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if c.rest.Client != nil {
		client.Transport = c.rest.Client.Transport
	}
	address := c.rest.Get().AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(fmt.Sprintf("%s:%d", pod, port)).SubResource("proxy").URL()
	address.RawQuery = ""
	return client, address.String()
}
