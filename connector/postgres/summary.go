package postgres

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// mostAlike is how many notices of one cause are given one by one.
	mostAlike = 3
	// mostNamed is how many tables a notice about several names.
	mostNamed  = 5
	scriptHint = "walfeed check --sql prints a script that mends them"
)

// A cause is what the notices about several tables have in common.
type cause struct {
	fact string // it follows "12 tables"
	fix  string
}

type alikeNotices struct {
	cause   cause
	notices []Notice
}

// noteAmong adds a notice that summarize merges with the others of its cause, if there are many.
func (p *plan) noteAmong(c cause, notice Notice) {
	at := slices.IndexFunc(p.alike, func(group alikeNotices) bool { return group.cause == c })
	if at < 0 {
		at, p.alike = len(p.alike), append(p.alike, alikeNotices{cause: c})
	}
	p.alike[at].notices = append(p.alike[at].notices, notice)
}

// summarize turns the alike notices into notices, after a total if tables are left out.
func (p *plan) summarize() {
	var notices []Notice
	if p.counted(p.kept) < p.counted(p.targets) {
		notices = append(notices, Notice{Message: p.total() + ": the other tables that the lists match are left out"})
	}
	for _, group := range p.alike {
		if len(group.notices) <= mostAlike {
			notices = append(notices, group.notices...)
			continue
		}
		names := make([]string, len(group.notices))
		for i, notice := range group.notices {
			names[i] = notice.Table.String()
		}
		notices = append(notices, Notice{LeftOut: group.notices[0].LeftOut,
			Message: fmt.Sprintf("%d tables %s (%s): %s", len(names), group.cause.fact, someOf(names), group.cause.fix)})
	}
	p.notices = append(notices, p.notices...)
}

func someOf(names []string) string {
	if len(names) <= mostNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
}

// total says how many of the tables that the lists match are captured.
func (p *plan) total() string {
	return fmt.Sprintf("%d of %d captured", p.counted(p.kept), p.counted(p.targets))
}

func (p *plan) counted(targets []*target) (count int) {
	for _, t := range targets {
		if !p.source.selection.isSignalTable(t.id) {
			count++
		}
	}
	return count
}

// checkChildren reports the captured tables whose queries return rows of other tables, which are not captured.
func (p *plan) checkChildren() {
	captured, missing := map[uint32]bool{}, map[uint32][]string{}
	for _, t := range p.kept {
		captured[t.oid] = true
	}
	for _, oid := range p.relations.oids() {
		child := p.relations[oid]
		ancestors := slices.Clone(child.inherits)
		for i := 0; i < len(ancestors) && !captured[oid]; i++ {
			if ancestor := p.relations[ancestors[i]]; ancestor != nil && !slices.Contains(ancestors[:i], ancestor.oid) {
				missing[ancestor.oid] = append(missing[ancestor.oid], child.id.String())
				ancestors = append(ancestors, ancestor.inherits...)
			}
		}
	}
	const fix = "capture the children too, each of which gets a topic of its own"
	for _, t := range p.kept {
		if children := missing[t.oid]; children != nil {
			p.noteAmong(cause{"have rows in inheritance children that are not captured", fix},
				noticeOf(t.id, "%s has rows in inheritance children that are not captured (%s): %s", t.id, someOf(children), fix))
		}
	}
}
