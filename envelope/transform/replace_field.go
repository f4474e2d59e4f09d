package transform

import (
	"cmp"
	"slices"

	"github.com/walfeed/walfeed/schema"
)

func newReplaceField(o *options, t part) planner {
	exclude := o.excludedFields()
	o.formerly("include", "whitelist")
	include := o.list("include", "The only fields to keep.")
	o.guard("exclude", "include")
	renames := map[string]string{}
	for _, pair := range o.list("renames", "Pairs of the form old:new.") {
		names := split(pair, ":")
		if len(names) != 2 || slices.Contains(names, "") {
			o.refuse("renames", "%q is not of the form old:new", pair)
			continue
		}
		renames[names[0]] = names[1]
	}
	defaults := o.nullDefaults()
	return t.edit(nullPasses, func(p *plan, s *schema.Schema) (field, error) {
		p.warnOfExposed(s, exclude)
		return p.rebuild(whole(s), defaults, false, func(members []field) (kept []field, _ error) {
			for _, f := range members {
				if !slices.Contains(exclude, f.name) && (len(include) == 0 || slices.Contains(include, f.name)) {
					kept = append(kept, f.as(cmp.Or(renames[f.name], f.name)))
				}
			}
			return kept, nil
		})
	})
}

func (o *options) excludedFields() []string {
	o.formerly("exclude", "blacklist")
	return o.list("exclude", "Fields to remove, even if include lists them.")
}

// without returns a struct of schema s less the named members.
func (p *plan) without(s *schema.Schema, defaults bool, names []string) (field, error) {
	return p.rebuild(whole(s), defaults, false, func(members []field) ([]field, error) {
		return slices.DeleteFunc(members, func(f field) bool { return slices.Contains(names, f.name) }), nil
	})
}
