package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config"
)

const repository = "../.."

// manual returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(repository + "/docs/*.md")
	grouped, _ := filepath.Glob(repository + "/docs/*/*.md")
	pages := map[string]string{}
	for _, path := range slices.Concat(paths, grouped, []string{repository + "/README.md"}) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestEveryTOMLExampleIsValid(t *testing.T) {
	invocation{}.run(t, "check --offline --config "+repository+"/config.example.toml", 0, "valid")
	block, found := regexp.MustCompile("(?s)```toml\n(.*?)```"), 0
	for path, text := range manual(t) {
		for i, example := range block.FindAllStringSubmatch(text, -1) {
			found++
			t.Run(fmt.Sprint(filepath.Base(path), "/", i+1), func(t *testing.T) {
				invocation{config: example[1]}.run(t, "check --offline", 0, "valid")
			})
		}
	}
	if found < 10 {
		t.Errorf("found only %d examples", found)
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors := regexp.MustCompile(`[^\w -]`)
	for path, text := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			page, _ := os.ReadFile(target)
			found := match[2] == ""
			for _, title := range heading.FindAllStringSubmatch(string(page), -1) {
				found = found || match[2] == "#"+strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			}
			if err != nil || !found {
				t.Errorf("%s: %s%s leads nowhere", path, match[1], match[2])
			}
		}
	}
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	all := ""
	for _, text := range manual(t) {
		all += text
	}
	var check func(reflect.Type)
	check = func(table reflect.Type) {
		if table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
			table = table.Elem()
		}
		if table.Kind() != reflect.Struct {
			return
		}
		for field := range table.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("koanf"), ",")
			if key != "" && !regexp.MustCompile("[`.]"+key+"[`. ]").MatchString(all) {
				t.Errorf("no page names the key %s of %s", key, table)
			}
			if key != "" || field.Anonymous {
				check(field.Type)
			}
		}
	}
	check(reflect.TypeFor[config.Daemon]())
	check(reflect.TypeFor[config.Pool]())
	for _, kinds := range []config.Kinds{catalog.Sources, catalog.Targets, catalog.Notifiers, catalog.Leases} {
		for _, settings := range kinds {
			check(reflect.TypeOf(settings()))
		}
	}
}
