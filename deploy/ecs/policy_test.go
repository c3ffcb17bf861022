package ecs_test

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type policy struct {
	Version   string
	Statement []struct {
		Sid, Effect, Resource string
		Action                []string
		Condition             map[string]map[string]string
	}
}

func TestThePolicyListsExactlyWhatTheCodeCalls(t *testing.T) {
	manual, err := os.ReadFile("../../docs/targets/ecs.md")
	if err != nil {
		t.Fatal(err)
	}
	var allowed []string
	for _, statement := range decode[policy](t, "policy.json").Statement {
		for _, action := range statement.Action {
			allowed = append(allowed, action)
			writes, declaring := action == "ecs:UpdateService" || action == "dynamodb:PutItem", statement.Condition["Null"]["aws:ResourceTag/qscaled.queue"] == "false"
			if writes && strings.Contains(statement.Resource, "*") && !declaring {
				t.Errorf("%s is allowed on %s, want one resource, or those that declare a pool", action, statement.Resource)
			}
			if strings.HasSuffix(action, "TaskProtection") && !strings.HasSuffix(statement.Resource, ":task/prod/*") {
				t.Errorf("%s is allowed on %s, want the tasks of one cluster", action, statement.Resource)
			}
			if !strings.Contains(string(manual), "`"+action+"`") {
				t.Errorf("docs/targets/ecs.md does not say what %s is for", action)
			}
		}
	}
	allowed = slices.Compact(slices.Sorted(slices.Values(allowed)))
	if called := actionsCalled(t); !slices.Equal(allowed, called) {
		t.Errorf("the policy allows %v, but the code calls %v", allowed, called)
	}
}

// actionsCalled finds every AWS SDK input type that the product names, since no call can do without one.
func actionsCalled(t *testing.T) []string {
	actions := map[string]bool{}
	for _, root := range []string{"cmd", "internal", "sources", "targets"} {
		err := filepath.WalkDir(filepath.Join("../..", root), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err == nil {
				addActions(actions, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return slices.Sorted(maps.Keys(actions))
}

func addActions(actions map[string]bool, file *ast.File) {
	irregular := map[string]string{"applicationautoscaling": "application-autoscaling"}
	prefixes := map[string]string{}
	for _, spec := range file.Imports {
		service, isService := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/aws/aws-sdk-go-v2/service/")
		if !isService || strings.Contains(service, "/") {
			continue
		}
		name := service
		if spec.Name != nil {
			name = spec.Name.Name
		}
		prefixes[name] = cmp.Or(irregular[service], service)
	}
	for node := range ast.Preorder(file) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		operation, isInput := strings.CutSuffix(selector.Sel.Name, "Input")
		if pkg, ok := selector.X.(*ast.Ident); ok && isInput && prefixes[pkg.Name] != "" {
			actions[prefixes[pkg.Name]+":"+operation] = true
		}
	}
}
