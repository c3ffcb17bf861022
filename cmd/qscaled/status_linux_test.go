package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

// openScreen returns a terminal of 80 by 24, and what is written to it.
func openScreen(t *testing.T) (*os.File, transcript) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shown := newTranscript(t)
	controller, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { _ = controller.Close() })
	fd := int(controller.Fd())
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 80, Row: 24}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(err)
	screen, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { _ = screen.Close() })
	go func() { _, _ = io.Copy(shown, controller) }()
	return screen, shown
}

func TestStatusColorsOnATerminal(t *testing.T) {
	color := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for variable, want := range map[string]bool{"TERM=xterm": true, "NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		d := serveDaemon(t)
		d.environ = append(d.environ, variable)
		screen, shown := openScreen(t)
		d.background("status", screen)
		if text := shown.await("workers busy"); color.MatchString(text) != want {
			t.Errorf("with %s: %q", variable, text)
		}
	}
}

func TestWatchFitsTheScreenAndRestoresIt(t *testing.T) {
	d := serveDaemon(t)
	d.Edit(func(state *webtest.State) {
		state.Pools, state.Daemon.StateError = append(webtest.Many(100), webtest.Incident()), strings.Repeat("disk full ", 30)
	})
	screen, shown := openScreen(t)
	stop := d.background("status --watch", screen)
	frame, _, _ := strings.Cut(shown.await("\x1b[J"), "\x1b[J")
	if strings.Count(frame, "\n") >= 24 || !strings.Contains(frame, "ingest") || !strings.Contains(frame, " more") {
		t.Errorf("first frame: %q", frame)
	}
	if status := stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	shown.await("\x1b[?1049l")
}
