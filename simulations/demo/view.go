package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

const barWidth = 30 // stands for the whole limit

// Introduction says what is running and what to try. program is how to call tidegate.
func (f *Fleet) Introduction(program string) string {
	var text strings.Builder
	world := f.Snapshot()
	fmt.Fprintf(&text, "%d nodes in %d regions share one limit of %s. One way, us-eu takes %v,\nus-ap %v and eu-ap %v, and no request waits for another region.\n\n",
		len(f.members()), len(f.sites), world.Limit,
		distances.Between("us", "eu"), distances.Between("us", "ap"), distances.Between("eu", "ap"))
	fmt.Fprintf(&text, "Open the dashboard to raise the traffic, cut a region off or kill a node:\n  %s\n\n", f.DashboardURL())
	text.WriteString("You have 3 requests a minute of your own, worldwide. The fourth gets a 429:\n")
	for _, r := range world.Regions {
		fmt.Fprintf(&text, "  curl -i %s/try   # %s\n", r.Nodes[0].ProxyURL, r.Name)
	}
	fmt.Fprintf(&text, "\nLook at the fleet, or change its rules:\n  export TIDEGATE_ADMIN=%s TIDEGATE_TOKEN=%s\n",
		strings.TrimPrefix(world.Regions[0].Nodes[0].AdminURL, "http://"), f.Token) // serve reads it too, and takes no URL
	fmt.Fprintf(&text, "  %[1]s status\n  %[1]s rules get | sed 's,100/s,200/s,' | %[1]s rules apply -\n\n", program)
	return text.String()
}

// Watch reports each second's traffic until ctx ends. On a terminal it redraws a table in place;
// otherwise it adds a line.
func (f *Fleet) Watch(ctx context.Context, out io.Writer, terminal bool) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	first := f.Snapshot()
	previous, erase := first, ""
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		now := f.Snapshot()
		text := line(first, previous, now)
		if terminal {
			frame := table(previous, now)
			text, erase = erase+frame, fmt.Sprintf("\x1b[%dF\x1b[J", strings.Count(frame, "\n"))
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
		previous = now
	}
}

// A row is what a region, or the world, did between two snapshots, per second.
type row struct {
	name, note        string
	offered, admitted float64
}

func rows(before, after Snapshot) (all []row) {
	seconds := after.Time.Sub(before.Time).Seconds()
	add := func(name, note string, from, to Counts) {
		all = append(all, row{name, note, float64(to.Offered()-from.Offered()) / seconds, float64(to.Admitted-from.Admitted) / seconds})
	}
	for i, r := range after.Regions {
		add(r.Name, r.troubles(), before.Regions[i].Counts, r.Counts)
	}
	add("world", "limit "+cmp.Or(after.Limit, "none"), before.Total(), after.Total())
	return all
}

func (r RegionState) troubles() string {
	var troubles []string
	if r.Cut {
		troubles = append(troubles, "cut off")
	}
	for _, n := range r.Nodes {
		if !n.Up {
			troubles = append(troubles, n.Name+" down")
		}
	}
	return strings.Join(troubles, ", ")
}

func line(first, before, after Snapshot) string {
	text := fmt.Sprintf("%3.0fs admitted", after.Time.Sub(first.Time).Seconds())
	for _, r := range rows(before, after) {
		text += fmt.Sprintf("  %s %3.0f of %3.0f", r.name, r.admitted, r.offered)
		if r.note != "" {
			text += " (" + r.note + ")"
		}
	}
	return text + "\n"
}

func table(before, after Snapshot) string {
	// Lines are clipped rather than wrapped, so that a narrow window does not upset the redraw.
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	text := noWrap + "        offered/s  admitted/s  share of the limit\n"
	for _, r := range rows(before, after) {
		text += fmt.Sprintf("  %-5s %9.0f  %10.0f  %s  %s\n", r.name, r.offered, r.admitted, bar(r.admitted, after.PerSecond), r.note)
	}
	return text + "\nCtrl-C stops the demo.\n" + wrap
}

func bar(admitted, limit float64) string {
	filled := 0
	if limit > 0 {
		filled = int(min(admitted/limit, 1)*barWidth + 0.5)
	}
	return strings.Repeat("█", filled) + strings.Repeat("·", barWidth-filled)
}

// Summary compares what the fleet has admitted between two snapshots with what was offered.
func Summary(before, after Snapshot) string {
	from, to := before.Total(), after.Total()
	return fmt.Sprintf("In %.1f s the fleet admitted %d of %d requests; %d failed.\n",
		after.Time.Sub(before.Time).Seconds(), to.Admitted-from.Admitted, to.Offered()-from.Offered(), to.Failed-from.Failed)
}
