//go:build e2e

// Package browser tests the web page in Chromium, against `slipway dev`.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

var (
	// chromium is shared by all tests, each of which has a profile of its own in it.
	chromium     = sync.OnceValues(startChromium)
	stopChromium = func() {}
)

func TestMain(m *testing.M) {
	code := rig.Main(m)
	stopChromium()
	os.Exit(code)
}

func startChromium() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w; these tests need it, and Debian's package has that name", err)
	}
	// chromedp turns the sandbox off for root, and for nobody else.
	allocator, free := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// With no GPU, every frame of a spinner is drawn by the cores that the tests need.
		chromedp.Flag("force-prefers-reduced-motion", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, stop := chromedp.NewContext(allocator)
	stopChromium = func() { stop(); free() }
	return ctx, chromedp.Do(ctx)
}

// tab is a browser's tab. An exception in it, or a breach of the page's policy, fails the test.
type tab struct {
	t   testing.TB
	ctx context.Context
}

// openTab opens the URL in a new profile.
func openTab(t testing.TB, url string) tab {
	t.Helper()
	ctx, err := chromium()
	if err != nil {
		t.Fatal(err)
	}
	return tab{t, ctx}.another(url, chromedp.WithNewBrowserContext())
}

// another opens the URL in a new window, by default of the same profile.
func (b tab) another(url string, options ...chromedp.ContextOption) tab {
	b.t.Helper()
	ctx, stop := chromedp.NewContext(b.ctx, append(options, chromedp.WithNewWindow(true))...)
	var listening sync.WaitGroup
	b.t.Cleanup(func() { stop(); listening.Wait() })
	if err := chromedp.Do(ctx); err != nil {
		b.t.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range messages {
			switch {
			case err != nil:
			case m.IsException() || m.Type == chromedp.ConsoleError && m.Source != "network":
				b.t.Errorf("%s, at %s:%d", m, m.URL, m.Line+1)
			case m.Source == "network":
				// The page deals with an answer that is no success, but this may explain why a test fails.
				b.t.Logf("%s, at %s", m, m.URL)
			}
		}
	})
	opened := tab{b.t, ctx}
	opened.do(chromedp.Navigate(url))
	return opened
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// eval calls a JavaScript function with the arguments, and waits for its result.
func eval[T any](b tab, function string, args ...string) T {
	b.t.Helper()
	list, _ := json.Marshal(append([]string{}, args...))
	return run(b, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
}

// texts is what a reader sees in each element that matches.
func (b tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, `(s) => Array.from(document.querySelectorAll(s), (e) => e.innerText.replace(/\s+/g, ' ').trim())`, selector)
}

func (b tab) await(selector, want string, ok func(texts []string) bool) {
	b.t.Helper()
	testkit.Eventually(b.t, selector+" "+want, func() error {
		if texts := b.texts(selector); !ok(texts) {
			return fmt.Errorf("it has %q, in the page %.3000q", texts, b.texts("body"))
		}
		return nil
	})
}

// sees waits for one element that has all of the words.
func (b tab) sees(selector string, words ...string) {
	b.t.Helper()
	b.await(selector, fmt.Sprintf("to show %q", words), func(texts []string) bool {
		return slices.ContainsFunc(texts, func(text string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
		})
	})
}

// lists waits until the elements that match have just these texts; with none, until there are no such elements.
func (b tab) lists(selector string, want ...string) {
	b.t.Helper()
	b.await(selector, fmt.Sprintf("to be %q", want), func(texts []string) bool { return slices.Equal(texts, want) })
}

// click uses the mouse, once a usable element that matches and starts with the text is in sight and has come to rest.
func (b tab) click(selector, text string) {
	b.t.Helper()
	var at []float64
	testkit.Eventually(b.t, fmt.Sprintf("%s %q to be clickable", selector, text), func() error {
		at = eval[[]float64](b, `async (s, text) => {
			const e = [...document.querySelectorAll(s)].find((e) => e.innerText.startsWith(text) && !e.ariaDisabled);
			if (!e) return [];
			e.scrollIntoView({block: 'center'});
			const {x, y, width, height} = e.getClientRects()[0], at = [x + width / 2, y + height / 2];
			await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
			return e.contains(document.elementFromPoint(...at)) ? at : [];
		}`, selector, text)
		if len(at) == 0 {
			return fmt.Errorf("the page is %.3000q", b.texts("body"))
		}
		return nil
	})
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press sends each key's text with its keydown, as a keyboard does. [chromedp.KeyEvent] types it even if the page takes the key.
func (b tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		steps := kb.Encode(key)
		if len(steps) == 3 {
			steps[0].Text = steps[1].Text
		}
		for _, step := range []*input.DispatchKeyEventParams{steps[0], steps[len(steps)-1]} {
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *step); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

// visit follows a link within the page.
func (b tab) visit(fragment string) {
	b.t.Helper()
	eval[string](b, `(to) => location.hash = to`, fragment)
}

// offline fails each call that the tab makes from now on, or lets them through again.
func (b tab) offline(off bool) {
	b.t.Helper()
	patterns := []*network.BlockPattern{{URLPattern: "http://127.0.0.1:*/*", Block: off}}
	if _, err := chromedp.Call(b.ctx, network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: patterns}); err != nil {
		b.t.Fatal(err)
	}
}

// window minimizes the tab's window, or brings it back.
func (b tab) window(state browser.WindowState) {
	b.t.Helper()
	own, err := chromedp.Call(b.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	if err == nil {
		_, err = chromedp.Call(b.ctx, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: own.WindowID, Bounds: &browser.Bounds{WindowState: state}})
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

// neverReloads fails the test if the document is another by its end.
func (b tab) neverReloads() {
	const born = `() => performance.timeOrigin`
	first := eval[float64](b, born)
	b.t.Cleanup(func() {
		if eval[float64](b, born) != first {
			b.t.Error("the page was loaded again")
		}
	})
}
