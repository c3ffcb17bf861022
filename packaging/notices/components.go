package main

import (
	"bytes"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A component is a module, or Go itself.
type component struct {
	name, root string
	// own marks the module that was built. It needs no licence, but what it has copied in may bring one.
	own bool
	// folders, relative to root, hold the linked packages and their embedded files, or lie above those.
	folders map[string]bool
}

type listedPackage struct {
	Dir, Root  string
	EmbedFiles []string
	Module     *struct {
		Path, Version, Dir string
		Main               bool
	}
}

// linkedInto lists the packages again with the binary's own settings, since they differ by platform.
func linkedInto(binary string) ([]*component, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	list := exec.Command("go", "list", "-deps", "-json=Dir,Root,EmbedFiles,Module")
	list.Env, list.Stderr = os.Environ(), os.Stderr
	for _, setting := range info.Settings {
		switch setting.Key {
		case "GOOS", "GOARCH", "CGO_ENABLED":
			list.Env = append(list.Env, setting.Key+"="+setting.Value)
		case "-tags":
			list.Args = append(list.Args, "-tags", setting.Value)
		}
	}
	list.Args = append(list.Args, info.Path)
	listed, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("list the packages of %s: %w", info.Path, err)
	}

	components := map[string]*component{}
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("read the output of go list: %w", err)
		}
		c := &component{name: "Go's runtime and standard library (" + info.GoVersion + ")", root: p.Root, folders: map[string]bool{}}
		if m := p.Module; m != nil {
			c.name, c.root, c.own = m.Path+"@"+m.Version, m.Dir, m.Main
		}
		if c.own {
			c.name = "Copied into this program's source"
		}
		if components[c.name] == nil {
			components[c.name] = c
		}
		if err := components[c.name].include(p); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(components), func(a, b *component) int { return strings.Compare(a.name, b.name) }), nil
}

// include notes every folder that could hold a notice for the package. Code that a module has copied in keeps its licence beside it.
func (c *component) include(p listedPackage) error {
	dir, err := filepath.Rel(c.root, p.Dir)
	if err != nil {
		return fmt.Errorf("find the source of %s: %w", c.name, err)
	}
	folders := []string{dir}
	for _, file := range p.EmbedFiles {
		folders = append(folders, filepath.Join(dir, filepath.Dir(file)))
	}
	for _, folder := range folders {
		for ; !c.folders[folder]; folder = filepath.Dir(folder) {
			c.folders[folder] = true
		}
	}
	return nil
}

var (
	licenceFile = regexp.MustCompile(`(?i)^(\w+[-_])?((un)?licen[cs]e|copying)([-_.].*)?$`)
	// Some licences require these to be passed on as well.
	companionFile = regexp.MustCompile(`(?i)^(notices?|patents|copyright)([-_.].*)?$`)
)

type notice struct{ component, file, text string }

func (c *component) notices() (found []notice, err error) {
	licensed := c.own
	for _, folder := range slices.Sorted(maps.Keys(c.folders)) {
		entries, err := os.ReadDir(filepath.Join(c.root, folder))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name := entry.Name()
			isLicence := licenceFile.MatchString(name)
			if entry.IsDir() || filepath.Ext(name) == ".go" || !isLicence && !companionFile.MatchString(name) {
				continue
			}
			content, err := os.ReadFile(filepath.Join(c.root, folder, name))
			if err != nil {
				return nil, err
			}
			if text := strings.TrimRight(string(content), " \r\n"); text != "" {
				found = append(found, notice{c.name, filepath.ToSlash(filepath.Join(folder, name)), text})
				licensed = licensed || isLicence && folder == "."
			}
		}
	}
	if !licensed {
		return nil, fmt.Errorf("%s has no licence file in %s, so it cannot be shipped: use a version that has one, or remove the dependency", c.name, c.root)
	}
	return found, nil
}
