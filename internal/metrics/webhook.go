package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	webhookReviews = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "slipway_webhook_reviews_total", Help: "Custom resources that the webhook has allowed or denied.",
	}, []string{"kind", "operation", "result"})
	webhookSeconds = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "slipway_webhook_duration_seconds", Help: "How long the webhook took over a resource.",
	})
)

// Reviewed counts one answer of the webhook.
func Reviewed(kind, operation string, allowed bool, took time.Duration) {
	result := "denied"
	if allowed {
		result = "allowed"
	}
	webhookReviews.WithLabelValues(kind, operation, result).Inc()
	webhookSeconds.Observe(took.Seconds())
}
