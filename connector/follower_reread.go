package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/walfeed/walfeed/connector/postgres"
	"github.com/walfeed/walfeed/connector/wal"
	"github.com/walfeed/walfeed/schema"
)

const (
	// rereadBytes bounds the values that are re-read and not yet published, but for one row of each table.
	rereadBytes = 4 << 20
	// maxRereadRows bounds the keys of one query. Each query checks the catalog twice, which fewer rows would not make up for.
	maxRereadRows = 1024
)

// rereader is what a follower needs of a postgres.Rereader.
type rereader interface {
	Read(ctx context.Context, request *postgres.RereadRequest) ([]postgres.RereadRow, error)
	ReportUnavailable(table schema.TableID, cause error)
	ReportWithheld(table schema.TableID, cause error)
}

// lacks reports whether the change needs a TOASTed value of the column that
// neither its new nor its old row holds.
func (s *step) lacks(column int) bool {
	change := &s.change
	return change.After[column].Presence == schema.Unchanged && s.table.rereads[column] &&
		(change.Before == nil || change.Before[column].Presence != schema.Present)
}

// lacksValues is true of a create too, where a row filter or the gate has made one of an update.
func (s *step) lacksValues() bool {
	for column := range s.change.After {
		if s.change.After[column].Presence == schema.Unchanged && s.lacks(column) {
			return true
		}
	}
	return false
}

func (s *step) awaitsReread() bool { return s.kind != wal.Nothing && !s.wasReread && s.lacksValues() }

// rereadSize returns the bytes that a re-read added to the step.
func (s *step) rereadSize() (bytes int) {
	for _, column := range s.change.Reread {
		bytes += len(s.change.After[column].Text)
	}
	return bytes
}

// reread fetches the missing values of the first step, and of as many later ones of its
// table as fit into room. It returns the bytes read. What cannot be had stays schema.Unchanged.
func (f *follower) reread(ctx context.Context, steps []step, room int) (bytes int, err error) {
	table := steps[0].table
	request := postgres.RereadRequest{Relation: &table.Relation, Bytes: room}
	var asked []*step
	for i := 0; i < len(steps) && len(asked) < maxRereadRows; i++ {
		if step := &steps[i]; step.table == table && step.awaitsReread() {
			asked = append(asked, step)
			request.Rows = append(request.Rows, postgres.ChangedRow{Before: step.change.Before, After: step.change.After, TxID: uint32(step.change.Source.TxID)})
		}
	}
	for column := range table.Table.Columns {
		if slices.ContainsFunc(asked, func(s *step) bool { return s.lacks(column) }) {
			request.Columns = append(request.Columns, column)
		}
	}
	rows, err := f.rereader.Read(ctx, &request)
	if err != nil {
		return 0, err
	}
	for i, row := range rows {
		step := asked[i]
		for j, datum := range row.Values {
			if column := request.Columns[j]; step.lacks(column) && datum.Presence != schema.Unchanged {
				step.change.After[column] = datum
				step.change.Reread = append(step.change.Reread, column)
			}
		}
		step.wasReread, bytes = true, bytes+step.rereadSize()
		if step.lacksValues() {
			if err := f.acceptUnavailable(step, row.Missing); err != nil {
				return 0, err
			}
		}
	}
	return bytes, nil
}

// acceptUnavailable reports the values that a step still lacks, or refuses those that the reselect post-processor must not leave out.
func (f *follower) acceptUnavailable(step *step, cause error) error {
	table, reselect := step.table, &f.session.config.Reselect
	for column := range table.Table.Columns {
		name := table.Table.Columns[column].Name
		if !reselect.StopIfGone || !step.lacks(column) || !reselect.Covers(table.Table.ID, name) {
			continue
		}
		const fix = "set reselect.error.handling.mode=warn to publish the placeholder"
		if errors.Is(cause, postgres.ErrRowGone) {
			return fmt.Errorf("re-reading unchanged values of %s: the row that held column %q is gone: %s", table.Table.ID, name, fix)
		}
		return fmt.Errorf("re-reading column %q of %s: %w; or %s", name, table.Table.ID, cause, fix)
	}
	// The change that took the row away follows, so nothing stays wrong.
	if !errors.Is(cause, postgres.ErrRowGone) && !errors.Is(cause, table.reportedCause) {
		table.reportedCause = cause
		f.rereader.ReportUnavailable(table.Table.ID, cause)
	}
	return nil
}
