package connector

import "github.com/walfeed/walfeed/envelope"

type routeKey struct {
	shape *envelope.Shape
	topic string
}

// routes caches a lane's routes within a budget, since shapes and topics may be made from values.
type routes struct {
	last   *route
	all    map[routeKey]*route
	budget envelope.Budget
}

func (l *lane) route(record *envelope.Record) (*route, error) {
	routes := &l.routes
	if last := routes.last; last != nil && last.shape == record.Shape && last.name == record.Topic {
		return last, nil
	}
	found := routes.all[routeKey{record.Shape, record.Topic}]
	if found == nil {
		var err error
		if found, err = l.planRoute(record); err != nil {
			return nil, err
		}
		if routes.all == nil || routes.budget.Exceeded() {
			routes.all, routes.budget = map[routeKey]*route{}, envelope.Budget{}
		}
		routes.budget.Spend(found.shape.Table, found.shape.PlanBytes()+len(found.name))
		routes.all[routeKey{found.shape, found.name}] = found
	}
	routes.last = found
	return found, nil
}
