package envelope

import "slices"

// EmitExcept is Emit without the records of some kinds. It lets the delete and
// the create of a change of key be published at different times.
func (p *Plan) EmitExcept(change *Change, skipped ...Op) error {
	shared := p.builder.options
	defer func() { p.builder.options = shared }()
	options := *shared
	options.Skipped = slices.Concat(shared.Skipped, skipped)
	p.builder.options = &options
	return p.Emit(change)
}
