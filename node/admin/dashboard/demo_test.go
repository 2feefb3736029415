//go:build external

package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidegate/tidegate/simulations/demo"
)

func TestExternalDemo(t *testing.T) {
	fleet, err := demo.Start(t.Context(), demo.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { fleet.Close() })
	p := open(t, fleet.DashboardURL())
	p.shows("#health", "In sync")
	p.shows("#tiles", "6 of 6", "v1")
	p.shows("#charts", "limit 100/s")
	p.is(`document.querySelectorAll("#map .link.up").length`, "3")
	p.is(element(`#demo [data-name="us-1"]`)+".disabled", "true")

	p.press(`#demo [data-region="eu"]`, kb.ArrowRight)
	p.shows(`#demo [aria-label="eu"]`, "150/s")
	p.press("#demo input:not([data-region])", kb.ArrowRight)
	p.shows("#demo", "50 ms")
	if world := fleet.Snapshot(); world.Regions[1].Traffic != 150 || world.ExtraLatencyMS != 50 {
		t.Errorf("after the sliders the world is %+v", world)
	}

	p.click(`#demo [data-action="cut"][data-name="ap"]`)
	p.shows("#health", "Partitioned")
	p.shows("#notices", "No answer from ap-1, ap-2.")
	p.is(`document.querySelectorAll("#map .link.cut").length`, "2")
	p.click(`#demo [data-action="join"]`)
	p.shows("#health", "In sync")

	p.click(`#demo [data-action="kill"][data-name="eu-2"]`)
	p.shows("#health", "1 node out of reach")
	p.click(`#demo [data-action="revive"]`)
	p.shows("#health", "In sync")
}
