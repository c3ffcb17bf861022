package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
)

// A FileError says why an included file cannot be used.
type FileError struct {
	File string
	Err  error
}

func (e FileError) Error() string {
	if problems, ok := errors.AsType[setting.Problems](e.Err); ok {
		return fmt.Sprintf("%s has %s:\n  %s", e.File, prose.Plural(len(problems), "mistake"), strings.ReplaceAll(problems.Error(), "\n", "\n  "))
	}
	return e.File + ": " + e.Err.Error()
}

// An included file has been parsed, unless err is set.
type included struct {
	*decoder
	root  table
	pools []string
	err   error
}

// includedPaths expands the `include` patterns, which are relative to the main file.
func (d *decoder) includedPaths(root table) (paths []string) {
	var top struct {
		Include []string `koanf:"include"`
	}
	d.fill("", only(root, "include"), &top)
	dir, seen := filepath.Dir(d.file), map[string]bool{filepath.Clean(d.file): true}
	for i, pattern := range top.Include {
		key, within := setting.Index("include", i), dir
		if d.isInvalid(key) {
			continue
		}
		isPattern, path := strings.ContainsAny(pattern, "*?["), pattern
		if filepath.IsAbs(pattern) {
			within = ""
		}
		path = filepath.Join(within, path)
		matches := []string{path}
		if isPattern {
			var err error
			if matches, err = filepath.Glob(filepath.Join(globEscaper.Replace(within), pattern)); err != nil {
				d.fail(key, "%q is not a pattern such as \"teams/*.toml\"", pattern)
			} else if _, err := os.ReadDir(filepath.Dir(path)); err != nil && !strings.ContainsAny(filepath.Dir(pattern), "*?[") {
				// Glob would find nothing, and every pool there would seem to have been removed.
				d.fail(key, "%v", err)
			} else if len(matches) == 0 {
				d.unmatched = append(d.unmatched, fmt.Sprintf("no file matches %q in include", pattern))
			}
		}
		for _, match := range matches {
			// As in a shell, a pattern skips hidden files, such as an editor's lock.
			if !seen[match] && (!isPattern || !strings.HasPrefix(filepath.Base(match), ".")) {
				seen[match], paths = true, append(paths, match)
			}
		}
	}
	return paths
}

// only returns the part of a table that has these keys.
func only(from table, keys ...string) table {
	part := table{}
	for _, key := range keys {
		if node, isSet := from[key]; isSet {
			part[key] = node
		}
	}
	return part
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// openIncluded parses the included files and adds their pools to the main file's, where the environment can reach them.
func (d *decoder) openIncluded(root table) (files []included) {
	all := asTable(root["pools"])
	for _, path := range d.includedPaths(root) {
		file := included{decoder: d.forFile(path)}
		text, err := readFile(path)
		if err == nil {
			file.root, err = parse(text)
		}
		if err == nil && len(bytes.TrimSpace(text)) == 0 {
			// A failed export leaves an empty file, which must not remove a team's pools.
			err = errors.New("the file is empty: if it is meant to hold no pools, delete it or put a comment in it")
		}
		file.err = err
		own := file.poolsByName(file.root["pools"])
		for _, name := range slices.Sorted(maps.Keys(own)) {
			if all[name] != nil {
				file.fail(poolPath(name), "is also defined in %s: rename one", cmp.Or(d.fileOf[name], d.file, "the main file"))
				continue
			}
			all[name], d.fileOf[name], file.pools = own[name], path, append(file.pools, name)
		}
		files = append(files, file)
	}
	return files
}

// include adds a file's pools and notifiers to the configuration, or else its mistakes.
func (d *decoder) include(file included, all table) {
	c := d.config
	if file.err != nil {
		c.Failed = append(c.Failed, FileError{file.file, file.err})
		return
	}
	for _, key := range slices.Sorted(maps.Keys(file.root)) {
		if !slices.Contains([]string{"pools", "notify", "defaults"}, key) {
			file.fail(key, "cannot be set in an included file, which holds only pools, notify and defaults")
		}
	}
	file.defaults = d.defaults
	file.readDefaults(file.root["defaults"])
	var notifiers []Notifier
	if !d.options.PolicyOnly {
		notifiers = file.notifiers(file.root["notify"])
	}
	pools := file.readPools(only(all, file.pools...))
	minimums := maps.Clone(d.minimums)
	file.checkMinimums(minimums, pools, c.Budgets)
	if err := file.mistakes().Err(); err != nil {
		for _, pool := range pools {
			d.targets.release(pool)
		}
		c.Failed = append(c.Failed, FileError{file.file, err})
		return
	}
	for i := range notifiers {
		notifiers[i].File = file.file
	}
	d.minimums, c.Pools, c.Notify = minimums, append(c.Pools, pools...), append(c.Notify, notifiers...)
}

// IncludeErr says what is wrong with each included file that failed, if any did.
func (c *Config) IncludeErr() error {
	errs := make([]error, len(c.Failed))
	for i, failed := range c.Failed {
		errs[i] = failed
	}
	return errors.Join(errs...)
}

// HasFailed reports whether an included file is among those that failed.
func (c *Config) HasFailed(file string) bool {
	return slices.ContainsFunc(c.Failed, func(e FileError) bool { return e.File == file })
}

// Without returns a copy in which one more included file has failed.
func (c *Config) Without(failed FileError) *Config {
	next := *c
	next.Failed = append(slices.Clone(c.Failed), failed)
	next.Pools = slices.DeleteFunc(slices.Clone(c.Pools), func(p Pool) bool { return p.File == failed.File })
	next.Notify = slices.DeleteFunc(slices.Clone(c.Notify), func(n Notifier) bool { return n.File == failed.File })
	return &next
}

// Keeping returns a copy in which each failed file has the pools and notifiers that it had in old.
// A file that wants the name or the workers of a kept pool fails too. If the main file does, that is an error.
func (c *Config) Keeping(old *Config) (*Config, error) {
	if len(c.Failed) == 0 {
		return c, nil
	}
	next := *c
	next.Pools = slices.DeleteFunc(slices.Clone(old.Pools), func(p Pool) bool { return !c.HasFailed(p.File) })
	taken, keptIn := newTargets(), map[string]string{}
	for _, pool := range next.Pools {
		taken.claim(pool)
		keptIn[pool.Name] = pool.File
	}
	for _, pool := range c.Pools {
		other := taken.holder(pool)
		if keptIn[pool.Name] != "" {
			other = pool.Name
		}
		if other == "" {
			continue
		}
		var clash setting.Problems
		clash.Add(poolPath(pool.Name), "has the name or the target of %s, which still runs as it was in %s", poolPath(other), keptIn[other])
		if pool.File == "" {
			return nil, errors.Join(clash, c.IncludeErr())
		}
		return c.Without(FileError{pool.File, clash}).Keeping(old)
	}
	next.Pools = append(next.Pools, c.Pools...)
	sortPools(next.Pools)
	if err := next.checkKeptBudgets(); err != nil {
		if file := c.fileWithHigherMinimums(old); file != "" {
			return c.Without(FileError{file, err}).Keeping(old)
		}
		return nil, errors.Join(err, c.IncludeErr())
	}
	kept := slices.DeleteFunc(slices.Clone(old.Notify), func(n Notifier) bool { return !c.HasFailed(n.File) })
	next.Notify = slices.Concat(c.Notify, kept)
	return &next, nil
}
