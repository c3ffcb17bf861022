package starter

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/qscaled/qscaled/internal/prose"
)

// A Target says which keys the parts of TYPE:PARENT/NAME or of TYPE:NAME[/PART] set.
type Target struct {
	Type string
	// It has a ParentKey or a PartKey, and not both.
	ParentKey, NameKey, PartKey string
	// ListParents is a command that lists the possible parents.
	ListParents string
	Comment     string
	// Write, if set, takes all of TYPE:NAME, sets every key, and returns a name for the pool.
	Write func(f *Form, name string) string
}

func (t Target) shortForm() string { return t.Type + ":" + strings.ToUpper(t.NameKey) }

func (t Target) form() string {
	if t.Write != nil {
		return t.shortForm()
	}
	if t.ParentKey != "" {
		return t.Type + ":" + strings.ToUpper(t.ParentKey+"/"+t.NameKey)
	}
	return t.shortForm() + "[/" + strings.ToUpper(t.PartKey) + "]"
}

// TargetForms lists the ways to name a target.
func (a Adapters) TargetForms() string { return prose.List(collect(a.Targets, Target.form), "or") }

func (a Adapters) findTarget(answer string) (_ Target, names string, found bool) {
	platform, names, hasColon := strings.Cut(answer, ":")
	for _, t := range a.Targets {
		if hasColon && strings.EqualFold(platform, t.Type) {
			return t, strings.TrimPrefix(names, "//"), true
		}
	}
	return Target{}, "", false
}

// writeTarget returns the name of the workers.
func (a Adapters) writeTarget(f *Form) (name string) {
	f.askUntilValid(&f.Target, "target", "the target", "the workers to scale, as "+a.TargetForms(), func(answer string) error {
		t, names, found := a.findTarget(answer)
		first, second, hasSlash := strings.Cut(names, "/")
		switch {
		case t.Write != nil && strings.TrimSpace(names) != "":
			name = t.Write(f, names)
			return nil
		case !found || first+second == "" || t.ParentKey == "" && first == "":
			return fmt.Errorf("must be %s", a.TargetForms())
		case t.ParentKey == "":
			name = first
		case first != "" && second != "":
			name = second
		case first != "" && hasSlash:
			return fmt.Errorf("is missing the %s: write %s:%s/%s", t.NameKey, t.Type, first, strings.ToUpper(t.NameKey))
		default:
			return fmt.Errorf("is missing the %s: write %s:%s/%s; `%s` lists the %[1]ss", t.ParentKey, t.Type, strings.ToUpper(t.ParentKey), first+second, t.ListParents)
		}
		f.Comment(t.Comment)
		f.Set("type", t.Type)
		f.Set(cmp.Or(t.ParentKey, t.NameKey), first)
		f.Set(cmp.Or(t.PartKey, t.NameKey), second)
		return nil
	})
	return name
}
