package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/signals"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
)

// maxKeysShown bounds the keys that an error lists.
const maxKeysShown = 12

// A path leads to one value in a JSON document. An empty one leads to the document itself.
type path []step

// A step goes into an object by its key, or into an array by an index or by one field of the item.
type step struct {
	// key is also the index, and the field to compare with match.
	key   string
	match *string
	// after is the text of the path before this step.
	after string
}

const (
	bareWord = `[^\s.\[\]"'=](?:[^.\[\]"'=]*[^\s.\[\]"'=])?`
	quoted   = `"[^"]*"|'[^']*'`
	word     = `(` + quoted + `|` + bareWord + `)`
)

var (
	stepSyntax = regexp.MustCompile(`^(?:\.` + word + `|\.?\[` + word + `(?:=(` + quoted + `|[^\s\[\]"'=](?:[^\[\]"']*[^\s\[\]"'])?))?\])`)
	bareKey    = regexp.MustCompile(`^` + bareWord + `$`)
)

func parsePath(text string) (path, error) {
	if text = strings.TrimSpace(text); text == "." {
		return nil, nil
	}
	var steps path
	for rest := "." + strings.TrimPrefix(text, "."); rest != ""; {
		parts := stepSyntax.FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf(`%q is not a path: write it like stats.size, queues[0].size, queues[name=mail].size or queues."mail.high".size`, text)
		}
		next := step{key: unquote(parts[1] + parts[2])}
		if len(steps) > 0 {
			next.after = strings.TrimSuffix(text, rest)
		}
		if parts[3] != "" {
			next.match = new(unquote(parts[3]))
		}
		steps, rest = append(steps, next), rest[len(parts[0]):]
	}
	return steps, nil
}

func unquote(text string) string {
	if text[0] == '"' || text[0] == '\'' {
		return text[1 : len(text)-1]
	}
	return text
}

// errNull is wrapped when the value, or one on the way to it, is null.
var errNull = errors.New("null")

// find returns the value, or says what the document has in its place. Like decode, it names keys and never values.
func (p path) find(document json.RawMessage) (json.RawMessage, error) {
	value := document
	for _, s := range p {
		var err error
		if value, err = s.take(value); err != nil {
			if s.after == "" {
				return nil, fmt.Errorf("the reply %w", err)
			}
			return nil, fmt.Errorf("%s %w", s.after, err)
		}
	}
	if value[0] == 'n' {
		return nil, fmt.Errorf("its value is %w", errNull)
	}
	return value, nil
}

// take's error lacks its subject, which is the value.
func (s step) take(value json.RawMessage) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case value[0] == 'n':
		return nil, fmt.Errorf("is %w", errNull)
	case json.Unmarshal(value, &items) == nil:
		return s.takeItem(items)
	case s.match != nil:
		return nil, fmt.Errorf("is %s, and not an array", describe(value))
	case json.Unmarshal(value, &fields) != nil:
		return nil, fmt.Errorf("is %s, so it has no %q", describe(value), s.key)
	case fields[s.key] == nil:
		return nil, fmt.Errorf("has no %q: it is %s", s.key, describeObject(fields, s.key))
	}
	return fields[s.key], nil
}

func (s step) takeItem(items []json.RawMessage) (json.RawMessage, error) {
	if s.match != nil {
		return s.takeMatch(items)
	}
	switch index, err := strconv.Atoi(s.key); {
	case err != nil || index < 0:
		return nil, fmt.Errorf("has no %q: it is an array of %s, so choose one as in [0] or [name=mail]", s.key, prose.Plural(len(items), "item"))
	case index >= len(items):
		return nil, fmt.Errorf("has no item %d: it has %s, and the first is number 0", index, prose.Plural(len(items), "item"))
	default:
		return items[index], nil
	}
}

func (s step) takeMatch(items []json.RawMessage) (json.RawMessage, error) {
	matches := slices.DeleteFunc(slices.Clone(items), func(item json.RawMessage) bool {
		var fields map[string]json.RawMessage
		if json.Unmarshal(item, &fields) != nil || fields[s.key] == nil {
			return true
		}
		// A number or a flag is compared as it is written.
		text := string(fields[s.key])
		_ = json.Unmarshal(fields[s.key], &text)
		return text != *s.match
	})
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("has %d items whose %s is %q, so choose by a field that tells them apart", len(matches), s.key, *s.match)
	case len(items) == 0:
		return nil, fmt.Errorf("has no item whose %s is %q: it is empty", s.key, *s.match)
	}
	return nil, fmt.Errorf("has no item whose %s is %q: it has %s, and the first is %s", s.key, *s.match, prose.Plural(len(items), "item"), describe(items[0]))
}

// describe says what kind of thing a value is.
func describe(value json.RawMessage) string {
	var fields map[string]json.RawMessage
	switch value[0] {
	case '{':
		_ = json.Unmarshal(value, &fields)
		return describeObject(fields, "")
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "true or false"
	case 'n':
		return "null"
	}
	if _, ok := signals.Number(value); !ok {
		return "out of range"
	}
	return "a number"
}

// describeObject lists keys as a path spells them, starting with the one most like wanted.
func describeObject(fields map[string]json.RawMessage, wanted string) string {
	if len(fields) == 0 {
		return "an empty object"
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool { return len(key) > 2*maxFieldLength })
	if i := slices.Index(keys, setting.Nearest(wanted, keys)); wanted != "" && i > 0 {
		keys = slices.Concat(keys[i:i+1], keys[:i], keys[i+1:])
	}
	keys = keys[:min(len(keys), maxKeysShown)]
	for i, key := range keys {
		if spelt := strconv.Quote(key); !bareKey.MatchString(key) || spelt != `"`+key+`"` {
			keys[i] = spelt
		}
	}
	if more := len(fields) - len(keys); more > 0 {
		keys = append(keys, prose.Plural(more, "other key"))
	}
	return "an object with " + prose.List(keys, "and")
}
