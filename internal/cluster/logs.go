package cluster

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	podPoll     = time.Second
	maxLogBytes = 64 << 10 // a longer line comes in pieces
)

// Logs emits the filter's tail of each pod's model server. One that follows goes on,
// through restarts and new pods, until ctx ends. It never calls emit concurrently.
func (c *Cluster) Logs(ctx context.Context, ref events.Ref, filter api.LogFilter, emit func(api.LogLine)) error {
	list := func() ([]*corev1.Pod, error) {
		pods, err := c.Pods(ctx, ref)
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !filter.Takes(podset.ComponentOf(pod)) }), err
	}
	pods, err := list()
	if err != nil {
		return err
	}
	if filter.Follow {
		c.followLogs(ctx, list, pods, filter.Tail, emit)
		return nil
	}
	for _, pod := range pods {
		if ServerStatus(pod).ContainerID == "" {
			continue
		}
		err := c.readLog(ctx, pod, &logCursor{tail: filter.Tail}, false, emit)
		// These two mean that the pod or its container has just gone.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsBadRequest(err) {
			return Unavailable(err)
		}
	}
	return nil
}

// logCursor is how far the log of one run of a container has been read.
type logCursor struct {
	tail int
	last time.Time
	// taken is set while the log is being read, and for good once it has been read to its end.
	taken atomic.Bool
}

func (c *Cluster) followLogs(ctx context.Context, list func() ([]*corev1.Pod, error), pods []*corev1.Pod, tail int, emit func(api.LogLine)) {
	var (
		readers sync.WaitGroup
		mu      sync.Mutex
	)
	defer readers.Wait()
	emitInTurn := func(line api.LogLine) {
		mu.Lock()
		defer mu.Unlock()
		emit(line)
	}
	cursors := map[string]*logCursor{}
	for {
		for _, pod := range pods {
			status := ServerStatus(pod)
			if status.ContainerID == "" {
				continue
			}
			cursor := cursors[status.ContainerID]
			if cursor == nil {
				cursor = &logCursor{tail: tail}
				cursors[status.ContainerID] = cursor
			}
			if cursor.taken.CompareAndSwap(false, true) {
				readers.Go(func() {
					// A stream can break while its container lives; the next round resumes it.
					err := c.readLog(ctx, pod, cursor, true, emitInTurn)
					cursor.taken.Store(err == nil && status.State.Running == nil)
				})
			}
		}
		tail = 0 // what starts from now on is shown whole
		select {
		case <-ctx.Done():
			return
		case <-time.After(podPoll):
		}
		pods, _ = list() // an outage only delays the lines
	}
}

// readLog emits the lines after the cursor, and moves it.
func (c *Cluster) readLog(ctx context.Context, pod *corev1.Pod, cursor *logCursor, follow bool, emit func(api.LogLine)) error {
	options := corev1.PodLogOptions{Container: ServerContainer, Follow: follow, Timestamps: true}
	seen := cursor.last
	if !seen.IsZero() {
		options.SinceTime = &metav1.Time{Time: seen}
	} else if cursor.tail > 0 {
		options.TailLines = new(int64(cursor.tail))
	}
	stream, err := c.Client.Log(ctx, pod.Namespace, pod.Name, options)
	if err != nil {
		return err
	}
	defer stream.Close()

	reader := bufio.NewReaderSize(stream, maxLogBytes)
	var show, midLine bool
	for {
		piece, more, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		text := string(piece)
		if !midLine {
			stamp, rest, _ := strings.Cut(text, " ")
			// A line with no time is the kubelet's own remark, such as that the container is gone.
			at, err := time.Parse(time.RFC3339Nano, stamp)
			if show = err == nil && at.After(seen); show {
				text, cursor.last = rest, at
			}
		}
		if show {
			component := podset.ComponentOf(pod)
			emit(api.LogLine{Source: path.Join(component, pod.Name), Component: component, Text: text})
		}
		midLine = more
	}
}
