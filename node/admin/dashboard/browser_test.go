//go:build external

package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = time.Minute

// A page is a tab of headless Chromium. The test fails if a script throws, or the browser blocks anything.
type page struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, url string) *page {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1440, 1000),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	ctx, closeBrowser := chromedp.NewContext(ctx, chromedp.WithAllocatorOptions(options...))
	console, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range console {
			if err != nil {
				return
			}
			if message.Source != "network" && message.Type != chromedp.ConsoleDebug { // a refused call is no fault of the page
				t.Errorf("the console has: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeBrowser()
		cancel()
		<-watched
	})
	p := &page{t, ctx}
	p.do(chromedp.Navigate(url))
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// press gives an element the focus and types keys.
func (p *page) press(selector, keys string) {
	p.t.Helper()
	p.do(chromedp.WaitVisible(chromedp.CSS(selector)), chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

// await waits until a JavaScript expression gives a text that satisfies holds.
func (p *page) await(expression, what string, holds func(string) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && holds(got) {
			return
		}
		if time.Now().After(deadline) || p.ctx.Err() != nil {
			p.t.Fatalf("%s is %q (%v), want %s", expression, got, err, what)
		}
	}
}

func (p *page) is(expression, want string) {
	p.t.Helper()
	p.await(expression, want, func(got string) bool { return got == want })
}

// shows waits until an element is on the page with all these texts.
func (p *page) shows(selector string, texts ...string) {
	p.t.Helper()
	p.is(element(selector)+".checkVisibility()", "true")
	for _, text := range texts {
		p.await(element(selector)+".textContent", text, func(got string) bool { return strings.Contains(got, text) })
	}
}

func element(selector string) string {
	quoted, _ := json.Marshal(selector)
	return fmt.Sprintf("document.querySelector(%s)", quoted)
}
