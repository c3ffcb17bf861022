# The race detector needs a C compiler, so the tests run without it where there is none.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
TOOLS := $(or $(QSCALED_TEST_TOOLS),$(HOME)/.cache/qscaled-test)

.PHONY: build test lint bench

build:
	CGO_ENABLED=0 go build -o qscaled ./cmd/qscaled

# Building first fetches the modules, which tests in a network namespace cannot.
# Most tests wait on servers, so more packages run at once than there are cores.
test: build
	go test $(RACE) -p 4 -timeout 30m ./...

lint:
	go vet ./...
	PATH="$(TOOLS)/tools/bin:$$PATH" golangci-lint run ./...

# Takes about 30 minutes, and wants an idle machine. See docs/reference/benchmarks.md.
bench: build
	go test -run '^$$' -bench . -benchtime 1x -timeout 1h ./test/bench
