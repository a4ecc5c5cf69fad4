package resources

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/stage"
)

// How long a webhook's configuration may be without its authority, as after a tool has written it anew, and the same after a failure.
const (
	mendEvery  = 10 * time.Second
	retryEvery = time.Second
)

// certificates keeps the webhook trusted. Planners share an authority, which lies in a Secret and in
// the webhook's configuration. Each signs a certificate of its own with it, so a renewal needs no agreement.
type certificates struct {
	stage.Env
	secrets        cluster.Typed[corev1.Secret]
	configurations cluster.Typed[registrationv1.ValidatingWebhookConfiguration]
	current        atomic.Pointer[tls.Certificate]
	// failure is that of the last try, so that a lasting one is logged once.
	failure string
}

func newCertificates(env stage.Env, c *cluster.Cluster) *certificates {
	return &certificates{
		Env:     env,
		secrets: cluster.In[corev1.Secret](c, corev1.SchemeGroupVersion.WithResource("secrets"), env.Config.Kubernetes.Namespace),
		configurations: cluster.In[registrationv1.ValidatingWebhookConfiguration](c,
			registrationv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations"), ""),
	}
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := c.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

func (c *certificates) keep(ctx context.Context) {
	for {
		pause := mendEvery
		if c.failure != "" {
			pause = retryEvery
		}
		if !stage.Sleep(ctx, pause) {
			return
		}
		c.try(ctx)
	}
}

func (c *certificates) try(ctx context.Context) {
	// Of planners that start together, all but one lose the race for each object.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return c.mend(ctx) })
	if err == nil {
		c.failure = ""
	} else if ctx.Err() == nil && err.Error() != c.failure {
		c.failure = err.Error()
		c.Log.Warn().Err(err).Msg("cannot keep the webhook's certificate in place")
	}
}

func (c *certificates) mend(ctx context.Context) error {
	name := c.Config.CustomResources.Webhook.Configuration
	configuration, err := c.configurations.Get(ctx, name)
	if err != nil {
		return err
	} else if configuration == nil {
		return fmt.Errorf("there is no ValidatingWebhookConfiguration %s (customResources.webhook.configuration)", name)
	}
	ca, err := c.authority(ctx)
	if err != nil {
		return err
	}
	var hosts []string
	trusted := true
	for i := range configuration.Webhooks {
		client := &configuration.Webhooks[i].ClientConfig
		trusted = trusted && bytes.Equal(client.CABundle, ca.certificatePEM)
		client.CABundle = ca.certificatePEM
		hosts = append(hosts, hostOf(*client))
	}
	if !ca.stillServes(c.current.Load(), hosts) {
		issued, err := ca.issue(slices.Compact(hosts))
		if err != nil {
			return err
		}
		c.current.Store(issued)
	}
	if trusted {
		return nil
	}
	_, err = c.configurations.Update(ctx, configuration)
	return err
}

// authority makes one if the Secret holds none that will last.
func (c *certificates) authority(ctx context.Context) (*authority, error) {
	name := c.Config.CustomResources.Webhook.Secret
	secret, err := c.secrets.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	if secret != nil {
		if ca := readAuthority(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); ca != nil {
			return ca, nil
		}
	}
	certificate, key, err := newAuthority()
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
	if secret != nil {
		secret.Data = data
		_, err = c.secrets.Update(ctx, secret)
	} else {
		_, err = c.secrets.Create(ctx, &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
	}
	return readAuthority(certificate, key), err
}

// hostOf is the name by which the API server calls.
func hostOf(client registrationv1.WebhookClientConfig) string {
	if s := client.Service; s != nil {
		return s.Name + "." + s.Namespace + ".svc"
	}
	address, _ := url.Parse(*client.URL) // the API server has checked that there is one or the other
	return address.Hostname()
}
