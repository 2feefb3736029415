//go:build !386

package upstream

import "testing"

func TestAPostIsSentAgainIfTheUpstreamClosedJustBeforeItArrived(t *testing.T) {
	ln := listen(t, "127.0.0.1:0")
	p := newTestPool(t, ln.Addr().String(), Config{})
	connect(t, p).Release()
	kept, err := ln.Accept()
	if err != nil {
		t.Fatal(err)
	}
	c := connect(t, p) // which finds it open
	kept.Close()
	serve(t, ln)
	if got := post(t, c); got != "127.0.0.1" {
		t.Errorf("answered by %q", got)
	}
}
