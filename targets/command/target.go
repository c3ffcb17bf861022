package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/scaler"
)

// exitBlocked is EX_TEMPFAIL in sysexits.h.
const exitBlocked = 75

var errTooMuchOutput = fmt.Errorf("it printed more than %d KiB", maxOutputBytes>>10)

// A Connector opens targets. Its zero value is ready.
type Connector struct{}

// Open runs nothing.
func (*Connector) Open(cfg Config) (scaler.Target, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	env := newEnvironment(cfg, os.Environ())
	return &target{read: program{"read", cfg.Read, env}, scale: program{"scale", cfg.Scale, env}}, nil
}

type target struct {
	read, scale program
	// warnings are those of the last Read.
	warnings []string
}

var (
	_ scaler.Advisor   = (*target)(nil)
	_ preflight.Target = (*target)(nil)
)

func (t *target) Read(ctx context.Context) (scaler.Workers, error) {
	printed, said, err := t.runRead(ctx)
	if err != nil {
		return scaler.Workers{}, err
	}
	workers, warnings, err := decode(printed)
	if err != nil {
		return scaler.Workers{}, t.read.withMessage(fmt.Errorf("the read program %w", err), said)
	}
	if message := t.read.message(said); message != "" {
		warnings = append(warnings, "The read program says: "+message)
	}
	t.warnings, workers.HoldDown = warnings, t.read.message(workers.HoldDown)
	return workers, nil
}

// runRead returns standard output and standard error. It leaves nothing of the process group running.
func (t *target) runRead(ctx context.Context) (printed, said string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout, err := newOutput(func() { cancel(errTooMuchOutput) })
	if err != nil {
		return "", "", t.read.cannotStart(err)
	}
	defer stdout.abandon()
	stderr, err := newOutput(nil)
	if err != nil {
		return "", "", t.read.cannotStart(err)
	}
	defer stderr.abandon()

	cmd := t.read.command(ctx)
	cmd.Stdout, cmd.Stderr = stdout.writer, stderr.writer
	err = cmd.Run()
	_ = killGroup(cmd)
	printed, said = stdout.text(), stderr.text()
	if err != nil || errors.Is(context.Cause(ctx), errTooMuchOutput) {
		return "", "", t.read.failure(ctx, err, said)
	}
	return printed, said, nil
}

// Scale leaves alone what a program that ends in time has started, since that may be the workers.
func (t *target) Scale(ctx context.Context, replicas int, reason string) error {
	said, err := newOutput(nil)
	if err != nil {
		return t.scale.cannotStart(err)
	}
	defer func() { _ = said.writer.Close() }()

	cmd := t.scale.command(ctx)
	cmd.Args = append(cmd.Args, strconv.Itoa(replicas))
	cmd.Env = append(cmd.Env, "QSCALED_REASON="+strings.ReplaceAll(reason, "\x00", ""))
	cmd.Stdout, cmd.Stderr = said.writer, said.writer
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case cmd.ProcessState.ExitCode() == exitBlocked:
		return t.scale.withMessage(scaler.ErrBlocked, said.text())
	default:
		return t.scale.failure(ctx, err, said.text())
	}
}

func (t *target) Advise(ctx context.Context) []string {
	if obstacle := t.Preflight(ctx, 0).Obstacle; obstacle != "" {
		return append([]string{obstacle}, t.warnings...)
	}
	return t.warnings
}

func (t *target) Preflight(context.Context, int) (result preflight.Result) {
	if err := t.scale.find(); err != nil {
		result.Obstacle = t.scale.cannotStart(err).Error()
	}
	return result
}

func (*target) Close() error { return nil }
