package connector

import "github.com/walfeed/walfeed/envelope"

// maxRoutes bounds a lane's memory when shapes or topics keep changing.
const maxRoutes = 1 << 15

type routeKey struct {
	shape *envelope.Shape
	topic string
}

type routes struct {
	last *route
	all  map[routeKey]*route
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
		if routes.all == nil || len(routes.all) == maxRoutes {
			routes.all = map[routeKey]*route{}
		}
		routes.all[routeKey{found.shape, found.name}] = found
	}
	routes.last = found
	return found, nil
}
