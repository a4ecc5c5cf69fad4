package kubernetes

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func withImages() *revision.Revision {
	rev := withModels(spec.Model{Name: "a", URI: "s3://b/a", Delivery: spec.DeliveryBake}, spec.Model{Name: "b", URI: "s3://b/b", Delivery: spec.DeliveryImage})
	rev.Models[0].Image, rev.Models[1].Image = "weights-a", "weights-b"
	return rev
}

func TestBakeMountsNothingAndImageMountsItsModels(t *testing.T) {
	rev := withImages()
	rev.Defaults.RegistrySecret, rev.Document.Spec.Build = "platform", &spec.Build{Push: &spec.Push{Secret: "own"}}
	pod := must(renderPod(rev)).Spec
	server := pod.Containers[0]
	if want := []corev1.VolumeMount{{Name: "model-b", SubPath: "models", MountPath: "/mnt/models/b", ReadOnly: true}}; !reflect.DeepEqual(server.VolumeMounts, want) {
		t.Errorf("mounts %v", server.VolumeMounts)
	}
	if len(pod.InitContainers) > 0 || len(pod.Volumes) != 1 || pod.Volumes[0].Image.Reference != "weights-b" ||
		!slices.Contains(server.Env, corev1.EnvVar{Name: "MODEL_DIR", Value: "/mnt/models/a"}) {
		t.Errorf("pod %v", pod)
	}
	if got := names(pod.ImagePullSecrets); !slices.Equal(got, []string{"platform", "own"}) {
		t.Errorf("pull secrets %q", got)
	}
}

func TestAnAPIServerWithoutImageVolumesIsFoundOut(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, []byte){
		"drops them": func(w http.ResponseWriter, object []byte) {
			_, _ = w.Write(regexp.MustCompile(`"image":\{[^}]*\}`).ReplaceAll(object, []byte(`"emptyDir":{}`)))
		},
		"has no subPath": func(w http.ResponseWriter, _ []byte) {
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 422, "message": "subPath: not allowed in image volume sources"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				if r.Method != http.MethodPost || r.URL.Query().Get("dryRun") != "All" {
					http.NotFound(w, r)
					return
				}
				answer(w, bytes.TrimSpace(must(io.ReadAll(r.Body))))
			}))
			defer server.Close()
			cfg := config.Default()
			cfg.Kubernetes.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
			must(0, os.WriteFile(cfg.Kubernetes.Kubeconfig, fmt.Appendf(nil,
				`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL), 0o600))
			err := must(New(cfg, nil, zerolog.Nop())).Prepare(t.Context(), withImages())
			wantFault(t, err, fault.KindPermanent, fault.Unsupported, "Kubernetes 1.35", "use bake")
		})
	}
}

func TestARuntimeWithoutImageVolumesFailsTheRolloutAtOnce(t *testing.T) {
	pod := &corev1.Pod{Spec: must(renderPod(withImages())).Spec}
	pod.Spec.NodeName = "old-node"
	status := corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
		Reason: "CreateContainerError", Message: `failed to apply OCI options: failed to mkdir "": mkdir : no such file or directory`,
	}}}
	wantFault(t, rollout{}.containerFinding(pod, status, time.Now()).problem, fault.KindPermanent, fault.Unsupported, "old-node", "containerd 2.1")
}
