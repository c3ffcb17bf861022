package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"unicode"
)

const maxMessageRunes = 400

// A program is what one of the keys read and scale names.
type program struct {
	key       string
	arguments []string
	environment
}

// command leads a session of its own, so that it has a process group to end and no terminal to ask a question on.
func (p program) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.arguments[0], p.arguments[1:]...)
	cmd.Env = slices.Clone(p.variables)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return killGroup(cmd) }
	return cmd
}

func killGroup(cmd *exec.Cmd) error {
	if cmd.Process == nil {
		return nil
	}
	return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
}

// failure explains why a run failed, with the end of what the program said.
func (p program) failure(ctx context.Context, err error, said string) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("the %s program did not finish within the pool's timeout (%w)", p.key, ctx.Err())
	case ctx.Err() != nil:
		err = fmt.Errorf("the %s program was ended: %w", p.key, context.Cause(ctx))
	case exited:
		err = fmt.Errorf("the %s program failed with %w", p.key, exit)
	default:
		return p.cannotStart(err)
	}
	return p.withMessage(err, said)
}

func (p program) withMessage(err error, said string) error {
	if message := p.message(said); message != "" {
		return fmt.Errorf("%w: %s", err, message)
	}
	return err
}

// cannotStart names only the program's first word, since a whole command line may have been written in its place.
func (p program) cannotStart(err error) error {
	words, hint := strings.Fields(p.arguments[0]), ""
	isMissing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
	switch {
	case isMissing && len(words) > 1:
		hint = `; no shell is used, so list each argument by itself, as in ["program", "argument"]`
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; a script must begin with a line such as #!/bin/sh"
	case isMissing && p.find() == nil:
		hint = "; the file exists, so check the interpreter on its #! line, and that the line does not end in a carriage return"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("the %s program %q cannot be started: %w%s", p.key, words[0], err, hint)
}

func (p program) find() error {
	_, err := exec.LookPath(p.arguments[0])
	return err
}

// message is the end of what a program said, on one line and without its secrets.
func (e environment) message(said string) string {
	words := strings.FieldsFunc(e.scrub(said), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	runes := []rune(strings.Join(words, " "))
	if extra := len(runes) - maxMessageRunes; extra > 0 {
		return "..." + string(runes[extra:])
	}
	return string(runes)
}
