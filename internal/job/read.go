package job

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	// checkEvery is how often a pod is looked at while its log is open.
	checkEvery = 2 * time.Second
	// settle is how long a pod may outlast its failed container. The kubelet names an eviction only once the pod has ended.
	settle = 5 * time.Second
)

// read passes on the container's log until a line holds the outcome, or the container ends without one.
func (w watch) read(ctx context.Context, pod *corev1.Pod, line func(string) bool) (last bool, err error) {
	var seen, stopped time.Time
	for readable := time.Now(); ; {
		before := seen
		// pod is from before this stream, so if it had ended then nothing more will be written.
		last, err := w.stream(ctx, pod, &seen, line)
		switch {
		case last:
			return true, nil
		case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return false, cluster.Unavailable(err)
		case w.loss(pod) != nil:
			return false, w.loss(pod)
		case err == nil && w.status(pod).State.Terminated != nil:
			stopped = cmp.Or(stopped, time.Now())
			if w.status(pod).State.Terminated.ExitCode == 0 || cluster.Ended(pod) || time.Since(stopped) >= settle {
				return false, w.ended(pod)
			}
		case err == nil || seen.After(before):
			readable = time.Now()
		case time.Since(readable) >= w.Patience:
			return false, lost(w.job, "its log cannot be read: "+err.Error())
		}
		if err := Pause(ctx, readable); err != nil {
			return false, err
		}
		if pod, err = w.pod(ctx, w.job); err != nil {
			return false, err
		}
		if pod == nil {
			return false, lost(w.job, "its pod was deleted")
		}
	}
}

// stream passes on the lines after seen, which it moves, until the log closes or the pod is lost.
func (w watch) stream(ctx context.Context, pod *corev1.Pod, seen *time.Time, line func(string) bool) (last bool, err error) {
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog.Go(func() {
		w.awaitLoss(ctx)
		cancel()
	})

	after := *seen
	options := corev1.PodLogOptions{Container: w.container, Follow: true, Timestamps: true}
	if !after.IsZero() {
		options.SinceTime = &metav1.Time{Time: after}
	}
	log, err := w.Cluster.Client.Log(ctx, pod.Namespace, pod.Name, options)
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
func (w watch) awaitLoss(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkEvery):
		}
		pod, err := w.pod(ctx, w.job)
		if err != nil && fault.Of(err).Reason == fault.ClusterUnavailable {
			continue
		}
		if pod == nil || w.loss(pod) != nil {
			return
		}
	}
}

// ended explains a container that stopped without giving its outcome, as only an init container that succeeded may.
func (w watch) ended(pod *corev1.Pod) error {
	end := w.status(pod).State.Terminated
	c := cluster.Container(pod, w.container)
	switch {
	case w.isInit && end.ExitCode == 0:
		return nil
	case end.Reason == "OOMKilled" && w.isInit:
		return cluster.OutOfMemory(describe(w.job), c, w.InitMemorySetting)
	case end.Reason == "OOMKilled":
		return cluster.OutOfMemory(describe(w.job), c, w.MemorySetting)
	case end.Reason == "StartError":
		return fault.Transient(fault.CommandNotFound, "%s cannot start: %s; check the image %s", describe(w.job), cluster.Clause(end.Message), c.Image)
	}
	return fault.Transient(fault.WorkerLost, "%s exited with status %d and gave no outcome; its log should say why", describe(w.job), end.ExitCode)
}
