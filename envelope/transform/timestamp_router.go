package transform

import (
	"errors"
	"strings"

	"github.com/walfeed/walfeed/envelope"
)

func newTimestampRouter(o *options) planner {
	template := o.text("topic.format", "${topic}-${timestamp}", "The new topic, in which ${topic} and ${timestamp} are replaced.")
	format := o.dateFormat("timestamp.format", "yyyyMMdd", "The SimpleDateFormat pattern of ${timestamp}, in UTC.")
	return func(p *plan) (step, error) {
		around := strings.Split(strings.ReplaceAll(template, "${topic}", p.topic), "${timestamp}")
		return func(r *envelope.Record) error {
			if r.Timestamp == 0 {
				return errors.New("it has no timestamp: as in Debezium, only the outbox EventRouter gives records one")
			}
			topic := append(p.arena.Buffer(), around[0]...)
			for _, text := range around[1:] {
				topic = append(format.Append(topic, r.Timestamp), text...)
			}
			r.Topic = p.intern(p.arena.Keep(topic))
			return nil
		}, nil
	}
}
