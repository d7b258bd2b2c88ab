package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"pq5g/internal/testenv"
)

// tab is a page in headless Chromium, which can reach only the loopback. What it logs as an error fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		if program, err = exec.LookPath("google-chrome"); err != nil {
			testenv.Missing(t, "chromium")
		}
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("force-prefers-reduced-motion", true), // animation in software would take the labs' processor
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	return tab{t, ctx}.another(t)
}

func (b tab) another(t *testing.T) tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			isRefusal := m.Source == "network" && strings.Contains(m.URL, "/api/") // which the page shows itself
			if err == nil && (m.Type == chromedp.ConsoleException || m.Type == "error" && !isRefusal) {
				t.Errorf("the page logged: %s (%s:%d)", m.Text, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		reading.Wait()
	})
	b = tab{t, ctx}
	b.do(chromedp.EmulateViewport(1024, 768))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) visit(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// script fills in a function of JavaScript with its arguments.
func script(function string, args ...string) string {
	list, _ := json.Marshal(append([]string{}, args...))
	return fmt.Sprintf("(%s)(...%s)", function, list)
}

func evaluate[T any](b tab, function string, args ...string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(function, args...)))
	check(b.t, err)
	return value
}

// await returns the first list that the function gives and that is not empty.
func await[T any](b tab, function string, args ...string) []T {
	b.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(40 * time.Millisecond) {
		if found, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]T](script(function, args...))); err == nil && len(found) > 0 {
			return found
		}
	}
	b.look("failure")
	b.t.Fatalf("the page never had %q. It says:\n%.3000s", args, evaluate[string](b, `() => document.body.innerText`))
	return nil
}

// sees waits for elements that have the text, and returns all of theirs.
func (b tab) sees(selector, text string) []string {
	b.t.Helper()
	return await[string](b, `(s, t) => [...document.querySelectorAll(s)].map(e => e.textContent).filter(own => own.includes(t))`, selector, text)
}

func (b tab) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, `s => document.querySelectorAll(s).length`, selector)
}

// click uses the mouse, and so needs an element that is enabled and that nothing covers.
func (b tab) click(selector, text string) {
	b.t.Helper()
	at := await[float64](b, `(s, t) => {
		const e = [...document.querySelectorAll(s)].find(e => !e.disabled && e.textContent.includes(t));
		e?.scrollIntoView({block: 'center'});
		const r = e?.getBoundingClientRect(), at = r && [r.x + r.width / 2, r.y + r.height / 2];
		return at && e.contains(document.elementFromPoint(...at)) ? at : [];
	}`, selector, text)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b tab) enter(selector, text string) {
	b.t.Helper()
	await[bool](b, `(s, text) => [...document.querySelectorAll(s)].map(e => (e.value = text, e.dispatchEvent(new Event('input'))))`, selector, text)
}

// screen is a size of window, and the theme in which it is pictured.
type screen struct {
	width, height int64
	theme         string
}

// screens are two projectors and a laptop. make test has only the narrowest, since drawing in software is slow.
func screens() []screen {
	all := []screen{{1920, 1080, "dark"}, {1366, 768, "light"}, {1024, 768, "light"}}
	if testenv.IsFull() || os.Getenv("PQ5G_SCREENSHOTS") != "" {
		return all
	}
	return all[2:]
}

// look checks that the page fits each screen. With PQ5G_SCREENSHOTS set to a folder, it saves them there.
func (b tab) look(name string) {
	b.t.Helper()
	for _, s := range screens() {
		b.do(chromedp.EmulateViewport(s.width, s.height))
		if evaluate[bool](b, `() => document.documentElement.scrollWidth > innerWidth`) {
			b.t.Errorf("%s is wider than %d pixels", name, s.width)
		}
		if folder := os.Getenv("PQ5G_SCREENSHOTS"); folder != "" {
			evaluate[bool](b, `theme => (document.documentElement.dataset.theme = theme, (document.querySelector('.shown') ?? document.body).scrollIntoView(), true)`, s.theme)
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			check(b.t, err, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, s.width)), picture, 0o644))
		}
	}
}

// lookAt is look, scrolled to an element.
func (b tab) lookAt(name, selector string) {
	b.t.Helper()
	const toggle = `s => (document.querySelector(s).style.scrollMarginTop = '4rem', document.querySelector(s).classList.toggle('shown'))`
	evaluate[bool](b, toggle, selector)
	b.look(name)
	evaluate[bool](b, toggle, selector)
}
