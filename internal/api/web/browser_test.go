package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const tabPatience = 3 * time.Minute

// startBrowser starts a headless Chromium that can reach nothing but loopback.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testserver.Find(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.UserDataDir(testserver.Dir(t)),
		chromedp.WSURLReadTimeout(tabPatience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	if err := chromedp.Do(browser, chromedp.Navigate("about:blank")); err != nil {
		t.Fatal(err)
	}
	return browser
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab fails the test on any script error, and on anything that the content policy had to block.
func openTab(t *testing.T, browser context.Context, url string, viewport chromedp.Action[chromedp.Void]) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	ctx, cancel := context.WithTimeout(ctx, tabPatience)
	var reading sync.WaitGroup
	console := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			// Tests provoke refusals and outages, but a missing asset is a fault.
			missingAsset := strings.Contains(message.URL, "/assets/") && strings.Contains(message.Text, "404")
			expected := message.Source == "network" && !missingAsset
			if message.IsException() || (message.Type == "error" && !expected) {
				t.Errorf("browser console: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		cancel()
		reading.Wait()
	})
	opened := tab{t, ctx}
	opened.do(viewport, chromedp.Navigate(url))
	return opened
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// hover moves the mouse to a share of the way across an element, and returns where that is.
func (b tab) hover(selector string, across float64) [2]float64 {
	b.t.Helper()
	at := evaluate[[2]float64](b, fmt.Sprintf(`(r => [r.x + r.width * %v, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())`, across, selector))
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	return at
}

func (b tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

func (b tab) back() {
	b.t.Helper()
	evaluate[bool](b, "history.back(), true")
}

// fill replaces a field's text by typing.
func (b tab) fill(selector, text string) {
	b.t.Helper()
	evaluate[bool](b, fmt.Sprintf("document.querySelector(%q).value = '', true", selector))
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func evaluate[T any](b tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// until waits for a JavaScript expression to be true.
func (b tab) until(expression string) {
	b.t.Helper()
	testserver.Eventually(b.t, func() error {
		// A page that is still loading lacks its elements, which is an exception and not yet a failure.
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); err != nil || !holds {
			return fmt.Errorf("not true: %s (%v)", expression, fmt.Sprint(err))
		}
		return nil
	})
}

// sees waits until the first match of the selector is visible and holds all the texts.
func (b tab) sees(selector string, texts ...string) {
	b.t.Helper()
	testserver.Eventually(b.t, func() error {
		shown := evaluate[string](b, fmt.Sprintf("(e => e?.checkVisibility() ? e.textContent : '')(document.querySelector(%q))", selector))
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("%s shows %q, without %q", selector, shown, text)
			}
		}
		return nil
	})
}

func (b tab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// screenshot saves the page in the directory that QSCALED_SCREENSHOTS names, if it is set.
func (b tab) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("QSCALED_SCREENSHOTS")
	if dir == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
