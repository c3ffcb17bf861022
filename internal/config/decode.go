package config

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
)

// A decoder fills structs from tables, using their koanf tags, and collects every mistake under its key's full path.
//
// It is hand-written because mapstructure gives worse errors. Its hooks see neither a field's tag nor its
// path, so it reports `"70%" is not a number` for cpu_percent, and "has invalid keys: targt_age" with no suggestion.
//
// A tag's options are: required; positive (zero is a mistake, not "off"); percent ("70%" is 70);
// fraction ("10%" is 0.1); lower (a keyword, in any case); and trim (spaces around it are dropped).
type decoder struct {
	*loading
	// file is the one being read, and defaults is what its pools inherit.
	file     string
	defaults table
	// origins is by the path of each value that a pool inherited.
	origins map[string]origin
	// partial is set for a table that a pool will complete, so that nothing is required of it.
	partial  bool
	problems setting.Problems
	// invalid holds the paths whose values could not be read. Further mistakes under them are not reported.
	invalid map[string]bool
}

const unknownKey = "unknown key"

type field struct {
	key     string
	options []string
	value   reflect.Value
}

func (f field) has(option string) bool { return slices.Contains(f.options, option) }

// fieldsOf lists a struct's tagged fields, with those of the structs it embeds.
func fieldsOf(target reflect.Value) []field {
	fields := make([]field, 0, target.NumField())
	for declared, value := range target.Fields() {
		if tag, tagged := declared.Tag.Lookup("koanf"); tagged && !strings.HasPrefix(tag, ",") {
			words := strings.Split(tag, ",")
			fields = append(fields, field{words[0], words[1:], value})
		} else if declared.Anonymous && value.Kind() == reflect.Struct {
			fields = append(fields, fieldsOf(value)...)
		}
	}
	return fields
}

func keysOf(pointer any) []string { return keys(fieldsOf(reflect.ValueOf(pointer).Elem())) }

func keys(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.key
	}
	return names
}

// fail records a mistake that leaves the value at path unknown.
func (d *decoder) fail(path, format string, args ...any) {
	d.problems.Add(path, format, args...)
	d.invalid[path] = true
}

// table returns node as a table, or records that it is not one.
func (d *decoder) table(path string, node any) (table, bool) {
	t, ok := node.(table)
	if !ok {
		d.fail(path, "must be a table, not %s", kindOf(node))
	}
	return t, ok
}

// fill sets the struct that pointer refers to. It allows otherKeys in the table, and leaves them for the caller to read.
func (d *decoder) fill(path string, from table, pointer any, otherKeys ...string) {
	fields := fieldsOf(reflect.ValueOf(pointer).Elem())
	known := append(keys(fields), otherKeys...)
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if slices.Contains(known, key) {
			continue
		}
		near := setting.Nearest(key, known)
		if near == "" {
			d.fail(setting.Join(path, key), unknownKey+"; the valid keys are %s", strings.Join(known, ", "))
			continue
		}
		d.fail(setting.Join(path, key), unknownKey+"; did you mean %s?", near)
		if _, alsoSet := from[near]; !alsoSet {
			d.invalid[setting.Join(path, near)] = true
		}
	}
	for _, f := range fields {
		keyPath := setting.Join(path, f.key)
		if node, isSet := from[f.key]; isSet {
			d.set(keyPath, node, f)
		} else if f.has("required") && !d.partial && !d.invalid[keyPath] {
			d.fail(keyPath, "is required")
		}
	}
}

func (d *decoder) set(path string, node any, f field) {
	_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](f.value.Addr())
	switch kind := f.value.Kind(); {
	case kind == reflect.Pointer:
		pointer := reflect.New(f.value.Type().Elem())
		if d.set(path, node, field{f.key, f.options, pointer.Elem()}); !d.invalid[path] {
			f.value.Set(pointer)
		}
	case kind == reflect.Struct && !isText:
		if t, ok := d.table(path, node); ok {
			d.fill(path, t, f.value.Addr().Interface())
		}
	case kind == reflect.Slice:
		d.setList(path, node, f)
	case kind == reflect.Map:
		d.setMap(path, node, f)
	default:
		text, err := d.text(node)
		if err == nil {
			err = setScalar(f, text)
		}
		if err != nil {
			d.fail(path, "%v", err)
		}
	}
}

func (d *decoder) setMap(path string, node any, f field) {
	from, _ := d.table(path, node)
	if len(from) == 0 {
		return
	}
	f.value.Set(reflect.MakeMap(f.value.Type()))
	for _, key := range slices.Sorted(maps.Keys(from)) {
		entry := reflect.New(f.value.Type().Elem()).Elem()
		d.set(setting.Join(path, key), from[key], field{key, f.options, entry})
		f.value.SetMapIndex(reflect.ValueOf(key), entry)
	}
}

func (d *decoder) setList(path string, node any, f field) {
	entries := asList(node)
	if _, isList := node.([]any); !isList && f.value.Type().Elem().Kind() == reflect.String {
		text, err := d.text(node)
		if err != nil {
			d.fail(path, "%v", err)
			return
		}
		entries = nil
		for word := range strings.SplitSeq(text, ",") {
			entries = append(entries, literal(strings.TrimSpace(word)))
		}
	}
	f.value.Set(reflect.MakeSlice(f.value.Type(), len(entries), len(entries)))
	for i, entry := range entries {
		d.set(setting.Index(path, i), entry, field{f.key, f.options, f.value.Index(i)})
	}
}

// validate records the mistakes in err under path. It skips those about a value already reported as invalid.
func (d *decoder) validate(path string, err error) {
	var found setting.Problems
	found.Nest(path, err)
	for _, problem := range found {
		if !d.isInvalid(problem.Key) {
			d.problems = append(d.problems, problem)
		}
	}
}

func (d *decoder) isInvalid(path string) bool {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if d.invalid[path[:end]] {
			return true
		}
	}
	return false
}
