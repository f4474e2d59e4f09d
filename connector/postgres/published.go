package postgres

import (
	"context"

	"github.com/walfeed/walfeed/schema"
)

// Published is Tables as a running connector sees them: it tells apart those that the lists match
// and that are left out, because their changes cannot be streamed.
func (s *Source) Published(ctx context.Context) (tables []Captured, leftOut []schema.TableID, err error) {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	v, err := s.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	p := s.plan(v, s.cfg.Snapshot.Startup.Stream)
	kept := map[uint32]bool{}
	for _, t := range p.kept {
		for _, r := range t.sources() {
			kept[r.oid] = true
		}
	}
	for _, t := range v.targets {
		for _, r := range t.sources() {
			if !kept[r.oid] {
				leftOut = append(leftOut, r.id)
			}
		}
	}
	return s.describeAll(p.kept, v.publication), leftOut, nil
}
