package resources

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// maxReviewBytes has room for two of the largest object that a cluster stores.
const maxReviewBytes = 7 << 20

// Webhook refuses an invalid resource before the cluster stores it. It reads and changes nothing, so needs no caller's identity.
type Webhook struct {
	env          stage.Env
	listener     net.Listener
	certificates *certificates
}

// ListenWebhook takes the port, and makes a first try at the certificate. Nothing is answered before Serve.
func ListenWebhook(ctx context.Context, env stage.Env, c *cluster.Cluster) (*Webhook, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", env.Config.CustomResources.Webhook.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with customResources.webhook.listen", err)
	}
	w := &Webhook{env: env, listener: listener, certificates: newCertificates(env, c)}
	w.certificates.try(ctx)
	return w, nil
}

// Serve answers until ctx ends.
func (w *Webhook) Serve(ctx context.Context) error {
	go w.certificates.keep(ctx)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /validate", w.validate)
	server := &http.Server{
		Handler: mux, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: w.certificates.get},
	}
	stopped := make(chan struct{})
	context.AfterFunc(ctx, func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = server.Shutdown(grace) // fails only if a review outlasts the grace
		close(stopped)
	})
	if err := server.ServeTLS(w.listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return nil
}

func (w *Webhook) validate(out http.ResponseWriter, r *http.Request) {
	began := time.Now()
	var review admissionv1.AdmissionReview
	var resource, old unstructured.Unstructured
	if json.NewDecoder(http.MaxBytesReader(out, r.Body, maxReviewBytes)).Decode(&review) != nil || review.Request == nil ||
		resource.UnmarshalJSON(review.Request.Object.Raw) != nil || !slices.Contains(spec.Kinds(), resource.GetKind()) {
		http.Error(out, "the body must be an AdmissionReview of one of Slipway's resources", http.StatusBadRequest)
		return
	}
	operation := admissionv1.Create
	if old.UnmarshalJSON(review.Request.OldObject.Raw) == nil {
		operation = admissionv1.Update
	}
	answer := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	// A spec that was stored before, perhaps under other limits, must not hold up a finalizer.
	if operation == admissionv1.Create || resource.GetGeneration() != old.GetGeneration() {
		if _, invalid := parse(&resource, w.env.Config.Limits); invalid != nil {
			answer.Allowed = false
			answer.Result = &metav1.Status{Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: invalid.Error()}
		}
	}
	metrics.Reviewed(resource.GetKind(), string(operation), answer.Allowed, time.Since(began))
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer}) // fails only if the caller has gone
}
