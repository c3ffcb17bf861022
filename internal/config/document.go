package config

import (
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A section is a TOML table that later lines may add to.
type section struct {
	values table
	// children holds the tables in values that are still open, and the last one of each list of tables.
	children map[string]*section
	madeBy   maker
}

type maker int

const (
	longerHeader maker = iota
	header
	listHeader
	dottedKey
)

// build makes the table that toml.Unmarshal would, which scans all earlier keys for each new one.
// It takes linear time, but says only whether the text is valid.
func build(text []byte) (table, bool) {
	var parser unstable.Parser
	parser.Reset(text)
	root := &section{values: table{}}
	for current := root; parser.NextExpression(); {
		line := parser.Expression()
		if line.Kind == unstable.KeyValue {
			if !current.assign(line) {
				return nil, false
			}
		} else if current = root.enter(line); current == nil {
			return nil, false
		}
	}
	return root.values, parser.Error() == nil
}

func (s *section) add(key string, by maker) *section {
	child := &section{values: table{}, madeBy: by}
	if s.children == nil {
		s.children = map[string]*section{}
	}
	if s.children[key] = child; by == listHeader {
		s.values[key] = append(asList(s.values[key]), child.values)
	} else {
		s.values[key] = child.values
	}
	return child
}

// enter returns the table that a header opens, or nil if TOML forbids that.
func (s *section) enter(line *unstable.Node) *section {
	for parts := line.Key(); parts.Next(); {
		key, by := string(parts.Node().Data), longerHeader
		if parts.IsLast() {
			if by = header; line.Kind == unstable.ArrayTable {
				by = listHeader
			}
		}
		switch child := s.children[key]; {
		case s.values[key] == nil, child != nil && by == listHeader && child.madeBy == listHeader:
			s = s.add(key, by)
		case child != nil && by == longerHeader:
			s = child
		case child != nil && by == header && child.madeBy == longerHeader:
			s, child.madeBy = child, header
		default:
			return nil
		}
	}
	return s
}

func (s *section) assign(line *unstable.Node) (ok bool) {
	for parts := line.Key(); parts.Next(); {
		key := string(parts.Node().Data)
		switch child := s.children[key]; {
		case s.values[key] == nil && parts.IsLast():
			s.values[key], ok = valueOf(line.Value())
		case s.values[key] == nil:
			s = s.add(key, dottedKey)
		case child != nil && child.madeBy == dottedKey:
			s = child
		default:
			return false
		}
	}
	return ok
}

func valueOf(node *unstable.Node) (any, bool) {
	switch node.Kind {
	case unstable.String:
		return string(node.Data), true
	case unstable.Array:
		list := []any{}
		for entries := node.Children(); entries.Next(); {
			entry, ok := valueOf(entries.Node())
			if !ok {
				return nil, false
			}
			list = append(list, entry)
		}
		return list, true
	case unstable.InlineTable:
		inline := &section{values: table{}}
		for entries := node.Children(); entries.Next(); {
			if !inline.assign(entries.Node()) {
				return nil, false
			}
		}
		return inline.values, true
	default:
		var scalar struct{ V any }
		err := toml.Unmarshal(append([]byte("V="), node.Data...), &scalar)
		return scalar.V, err == nil
	}
}
