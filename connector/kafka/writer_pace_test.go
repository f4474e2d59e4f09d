package kafka

import (
	"testing"
	"time"
)

func TestTheQueueDrainsWellWithinTheTimeout(t *testing.T) {
	const weight = 100 << 10
	for rate, whole := range map[int64]bool{100 << 10: false, 2 << 20: false, 50 << 20: true} {
		p, now := pace{timeout: time.Minute}, time.Now()
		for range 600 {
			now = now.Add(time.Second / 10)
			p.acknowledged(rate/10, now)
		}
		queued := weight * (queueBytes / p.charge(weight, now))
		if seconds := queued / rate; seconds > 40 || whole != (p.charge(weight, now) == weight) {
			t.Errorf("at %d bytes a second the queue holds %d bytes", rate, queued)
		}
	}
}
