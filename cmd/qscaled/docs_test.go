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
	const reference = "docs/reference/configuration.md"
	var check func(table reflect.Type, page string)
	pages := manual(t)
	check = func(table reflect.Type, page string) {
		if table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
			table = table.Elem()
		}
		if table.Kind() != reflect.Struct {
			return
		}
		text := pages[repository+"/"+page]
		for field := range table.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("koanf"), ",")
			if key != "" && !regexp.MustCompile("[`.]"+key+"[`. ]").MatchString(text) {
				t.Errorf("%s does not name the key %s of %s", page, key, table)
			}
			// The TLS keys are the same everywhere, so a link to their section will do.
			if key == "tls" && strings.Contains(text, "configuration.md#secrets-and-tls") {
				check(field.Type, reference)
			} else if key != "" || field.Anonymous {
				check(field.Type, page)
			}
		}
	}
	check(reflect.TypeFor[config.Daemon](), reference)
	check(reflect.TypeFor[config.Pool](), reference)
	leasePages := map[string]string{"file": "docs/operations.md", "nomad": "docs/targets/nomad.md", "dynamodb": "docs/targets/ecs.md"}
	for name, settings := range adapters.catalog.Leases {
		check(reflect.TypeOf(settings()), leasePages[name])
	}
	for name, settings := range adapters.catalog.Sources {
		check(reflect.TypeOf(settings()), "docs/sources/"+name+".md")
	}
	for name, settings := range adapters.catalog.Targets {
		check(reflect.TypeOf(settings()), "docs/targets/"+name+".md")
	}
	for _, settings := range adapters.catalog.Notifiers {
		check(reflect.TypeOf(settings()), "docs/reference/monitoring.md")
	}
}
