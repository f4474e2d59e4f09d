package connector

import (
	"errors"

	"github.com/walfeed/walfeed/envelope"
)

var errTooLargeToAttempt = errors.New("the record is too large in this form")

// attempt is the state of a call of Attempt.
type attempt struct {
	open bool
	from int // where its records begin in the lane's batch
}

// Attempt sends a record unless it is too large. A Flink job can make several
// of one, so they stay in the batch until the last is known to fit.
func (l *lane) Attempt(record *envelope.Record) (fits bool, err error) {
	l.attempt = attempt{open: true, from: len(l.batch.Records())}
	err = l.entry(record)
	l.attempt.open = false
	if fits = !errors.Is(err, errTooLargeToAttempt); !fits {
		l.added -= uint64(len(l.batch.Records()) - l.attempt.from) //nolint:gosec // the batch has only grown
		l.batch.Cut(l.attempt.from)
		err = nil
	}
	if err == nil && l.batch.Full() {
		err = l.flush()
	}
	return fits, err
}
