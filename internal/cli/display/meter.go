package display

import (
	"fmt"
	"math"
	"time"
)

const (
	// rateWindow is how far back the rate looks, so that it follows a change of speed.
	rateWindow  = 5 * time.Second
	sampleEvery = 250 * time.Millisecond
)

type sample struct {
	at   time.Time
	done int64
}

// meter turns byte counts into a rate and a time left.
type meter struct {
	done, total int64
	samples     []sample
}

func (m *meter) record(now time.Time, done, total int64) {
	if done < m.done { // a new attempt started over
		m.samples = nil
	}
	m.done, m.total = done, total
	if n := len(m.samples); n == 0 || now.Sub(m.samples[n-1].at) >= sampleEvery {
		m.samples = append(m.samples, sample{now, done})
	}
	for len(m.samples) > 1 && now.Sub(m.samples[1].at) >= rateWindow {
		m.samples = m.samples[1:]
	}
}

// text is empty until there are bytes to speak of.
func (m *meter) text(now time.Time) string {
	if m.done == 0 && m.total <= 0 {
		return ""
	}
	text := Bytes(m.done)
	if m.total > 0 {
		text += " / " + Bytes(m.total)
	}
	// Counting from the first sample keeps the bytes that a resumed transfer already had out of the rate.
	first := m.samples[0]
	elapsed := now.Sub(first.at)
	if elapsed < sampleEvery || m.done <= first.done {
		return text
	}
	rate := float64(m.done-first.done) / elapsed.Seconds()
	text += fmt.Sprintf(", %s/s", Bytes(int64(rate)))
	if m.total > m.done {
		left := time.Duration(math.Ceil(min(float64(m.total-m.done)/rate, 1e9))) * time.Second
		text += fmt.Sprintf(", %s left", left)
	}
	return text
}
