package job

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
)

// checkEvery is how often a pod is looked at while its log is open.
const checkEvery = 2 * time.Second

// read passes on the pod's log until a line holds the outcome, or the pod ends without one.
func (r Runner) read(ctx context.Context, job *batchv1.Job, pod *corev1.Pod, line func(string) bool) error {
	var seen time.Time
	for readable := time.Now(); ; {
		before := seen
		// pod is from before this stream, so if it had ended then nothing more will be written.
		last, err := r.stream(ctx, job, pod, &seen, line)
		switch {
		case last:
			return nil
		case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return cluster.Unavailable(err)
		case loss(pod) != "":
			return lost(job, loss(pod))
		case err == nil && statusOf(pod).State.Terminated != nil:
			return r.ended(job, pod)
		case err == nil || seen.After(before):
			readable = time.Now()
		case time.Since(readable) >= r.Patience:
			return lost(job, "its log cannot be read: "+err.Error())
		}
		if err := Pause(ctx, readable); err != nil {
			return err
		}
		if pod, err = r.pod(ctx, job); err != nil {
			return err
		}
		if pod == nil {
			return lost(job, "its pod was deleted")
		}
	}
}

// stream passes on the lines after seen, which it moves, until the log closes or the pod is lost.
func (r Runner) stream(ctx context.Context, job *batchv1.Job, pod *corev1.Pod, seen *time.Time, line func(string) bool) (last bool, err error) {
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog.Go(func() {
		r.awaitLoss(ctx, job)
		cancel()
	})

	after := *seen
	options := corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, Follow: true, Timestamps: true}
	if !after.IsZero() {
		options.SinceTime = &metav1.Time{Time: after}
	}
	log, err := r.Cluster.Client.Log(ctx, pod.Namespace, pod.Name, options)
	if err != nil {
		return false, err
	}
	defer log.Close()
	reader := bufio.NewReader(log)
	for {
		// A line that a broken stream cut short is left for the next.
		whole, err := reader.ReadString('\n')
		if err != nil {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return false, err
		}
		stamp, text, _ := strings.Cut(strings.TrimRight(whole, "\r\n"), " ")
		// A line with no time is the kubelet's own remark.
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil && at.After(after) {
			if *seen = at; line(text) {
				return true, nil
			}
		}
	}
}

// awaitLoss returns once the pod is lost, since the log of one on a dead node never closes.
func (r Runner) awaitLoss(ctx context.Context, job *batchv1.Job) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkEvery):
		}
		pod, err := r.pod(ctx, job)
		if err != nil && fault.Of(err).Reason == fault.ClusterUnavailable {
			continue
		}
		if pod == nil || loss(pod) != "" {
			return
		}
	}
}

// ended explains a container that stopped without giving its outcome.
func (r Runner) ended(job *batchv1.Job, pod *corev1.Pod) error {
	end := statusOf(pod).State.Terminated
	switch limit := pod.Spec.Containers[0].Resources.Limits.Memory(); {
	case end.Reason == "OOMKilled" && limit.IsZero():
		return fault.Transient(fault.OutOfMemory, "the node of %s ran out of memory; set %s", describe(job), r.MemorySetting)
	case end.Reason == "OOMKilled":
		return fault.Permanent(fault.OutOfMemory, "%s ran out of memory at its limit of %s; raise %s", describe(job), limit, r.MemorySetting)
	case end.Reason == "StartError":
		return fault.Transient(fault.CommandNotFound, "%s cannot start: %s; check the image %s", describe(job), cluster.Clause(end.Message), pod.Spec.Containers[0].Image)
	}
	return fault.Transient(fault.WorkerLost, "%s exited with status %d and gave no outcome; its log should say why", describe(job), end.ExitCode)
}
