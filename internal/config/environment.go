package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
)

const (
	envPrefix    = "QSCALED_"
	envSeparator = "__"
)

type environment map[string]string

func newEnvironment(entries []string) environment {
	env := environment{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// A literal is a value from the environment. Unlike a string in the file, it is not expanded.
type literal string

// override applies the QSCALED_ variables to the file's table. It is hand-written because koanf's
// merge cannot address a list entry: QSCALED_NOTIFY__0__URL would silently replace every notifier.
func (env environment) override(root table, problems *setting.Problems) {
	spellings := map[string][]string{}
	for name := range asTable(root["pools"]) {
		spellings[inVariable(name)] = append(spellings[inVariable(name)], name)
	}
	for _, name := range slices.SortedFunc(maps.Keys(env), compareNaturally) {
		rest, ours := strings.CutPrefix(name, envPrefix)
		if !ours {
			continue
		}
		path := strings.Split(strings.ToLower(rest), envSeparator)
		// Not every QSCALED_ variable is a setting. Users keep secrets in them, and platforms derive them from a service's name.
		if len(path) == 1 && !slices.Contains(keysOf(&Daemon{}), path[0]) {
			if hint := typoHint(path[0]); hint != "" {
				problems.Add(name, "%s", hint)
			}
			continue
		}
		if path[0] == "pools" && len(path) > 2 {
			pools, _ := root["pools"].(table)
			var err error
			if path[1], err = matchPool(pools, spellings, path[1]); err != nil {
				problems.Add(name, "%v", err)
				continue
			}
		}
		if _, err := assign(root, path, literal(env[name]), path[0] == "pools"); err != nil {
			problems.Add(name, "%v", err)
		}
	}
}

// typoHint says how to correct a variable that looks like a mistyped setting. It returns "" for any other.
func typoHint(word string) string {
	switch {
	case slices.Contains(poolKeys, word):
		return fmt.Sprintf("is a pool's key: write %sPOOLS__NAME__%s", envPrefix, strings.ToUpper(word))
	case singleUnderscores.MatchString(word):
		return "needs two underscores between the parts of a key, as in " + envPrefix + "POOLS__INGEST__MAX"
	}
	return ""
}

var singleUnderscores = regexp.MustCompile(`^(pools_|notify_\d|lease_(type|path|table|ttl)$)`)

// compareNaturally puts shorter parts first, so that list entry 2 is created before entry 10.
func compareNaturally(a, b string) int {
	return slices.CompareFunc(strings.Split(a, envSeparator), strings.Split(b, envSeparator), func(x, y string) int {
		if len(x) != len(y) {
			return len(x) - len(y)
		}
		return strings.Compare(x, y)
	})
}

var notInVariableNames = strings.NewReplacer(".", "_", "-", "_")

// inVariable spells a pool's name as a variable does. Shells allow no dot or hyphen in a name, so an underscore matches both.
func inVariable(name string) string { return notInVariableNames.Replace(strings.ToLower(name)) }

// matchPool finds the pool that a variable names. A name that matches none is a new pool's, and joins the spellings.
func matchPool(pools table, spellings map[string][]string, word string) (string, error) {
	if _, exact := pools[word]; exact {
		return word, nil
	}
	matches := slices.Sorted(slices.Values(spellings[inVariable(word)]))
	switch len(matches) {
	case 0:
		spellings[inVariable(word)] = []string{word}
		return word, nil
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("could mean any of the pools %s: rename one", strings.Join(matches, ", "))
}

// assign returns node with value put at path. If inPools is set, path[1] is a pool's name even if it is a number.
func assign(node any, path []string, value literal, inPools bool) (any, error) {
	if len(path) == 0 {
		return value, nil
	}
	if index, err := strconv.ParseUint(path[0], 10, 16); err == nil {
		return assignEntry(node, int(index), path[1:], value)
	}
	if list, isList := node.([]any); isList {
		if len(list) > 1 {
			return nil, fmt.Errorf("could mean any of %d entries: put an index, such as __0__, before %s", len(list), strings.ToUpper(path[0]))
		}
		return assignEntry(list, 0, path, value)
	}
	parent := asTable(node)
	if inPools && len(path) > 1 {
		named := asTable(parent[path[0]])
		parent[path[0]] = named
		return parent, assignKey(named, path[1:], value)
	}
	return parent, assignKey(parent, path, value)
}

func assignKey(parent table, path []string, value literal) error {
	child, err := assign(parent[path[0]], path[1:], value, false)
	if err == nil {
		parent[path[0]] = child
	}
	return err
}

func assignEntry(node any, index int, path []string, value literal) (any, error) {
	list := asList(node)
	if index > len(list) {
		return nil, fmt.Errorf("skips an index: the next one is %d", len(list))
	}
	if index == len(list) {
		list = append(list, nil)
	}
	entry, err := assign(list[index], path, value, false)
	if err != nil {
		return nil, err
	}
	list[index] = entry
	return list, nil
}

func asTable(node any) table {
	if t, ok := node.(table); ok {
		return t
	}
	return table{}
}

// asList treats a single value as a list with one entry.
func asList(node any) []any {
	switch node := node.(type) {
	case nil:
		return nil
	case []any:
		return node
	}
	return []any{node}
}

var reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)

// expand replaces each ${VAR}, and each ${VAR:-default} as a shell does. $${ is the escape for a literal ${.
func (env environment) expand(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var (
		unset            []string
		unclosed, nested bool
	)
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name, closed := strings.CutSuffix(match[2:], "}")
		name, fallback, hasFallback := strings.Cut(name, ":-")
		value, ok := env[name]
		if hasFallback && value == "" {
			value, ok = fallback, true
		}
		nested = nested || strings.Contains(fallback, "${")
		if unclosed = unclosed || !closed; !ok {
			unset = append(unset, match)
		}
		return value
	})
	if unclosed {
		return "", errors.New("has a ${ with no closing }; write $${ for a plain ${")
	}
	if nested {
		return "", errors.New("has a ${ inside a default, which must be plain text")
	}
	if unset != nil {
		return "", fmt.Errorf("%s is not set in the environment", strings.Join(unset, " and "))
	}
	return expanded, nil
}
