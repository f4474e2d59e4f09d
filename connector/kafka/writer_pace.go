package kafka

import (
	"sync"
	"time"
)

// slowestRate, in bytes a second, is what the brokers are trusted to take before they have shown more.
const slowestRate = 64 << 10

// pace shortens the queue while the brokers take records slowly, as under a
// quota. A commit waits for all that is queued, and must come before the
// transaction's timeout.
type pace struct {
	timeout time.Duration

	mu               sync.Mutex
	since            time.Time // when the current period began
	current, earlier int64     // bytes acknowledged in it, and in the one before
}

// advance starts new periods as time passes. The caller holds mu.
func (p *pace) advance(now time.Time) {
	period := p.timeout / 16
	switch elapsed := now.Sub(p.since); {
	case elapsed >= 2*period:
		p.since, p.current, p.earlier = now, 0, 0
	case elapsed >= period:
		p.since, p.current, p.earlier = p.since.Add(period), 0, p.current
	}
}

func (p *pace) acknowledged(bytes int64, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(now)
	p.current += bytes
}

// charge returns how much of the queue's budget a batch of some weight takes.
// The queue holds only a part of what was acknowledged lately, because a quota
// lets ten seconds' worth through at once, and then makes the producer wait.
func (p *pace) charge(weight int64, now time.Time) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance(now)
	part := min(p.timeout.Minutes(), 1) / 2
	length := max(int64(float64(p.current+p.earlier)*part), int64(p.timeout.Seconds()*slowestRate), 1)
	return min(weight*queueBytes/min(length, queueBytes), queueBytes)
}
