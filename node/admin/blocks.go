package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cluster/store"
)

// A NewBlock keeps out an address, a network or a consumer for a time, such as 90m or 7d.
type NewBlock struct {
	Target string `json:"target"`
	For    string `json:"for"`
	Reason string `json:"reason,omitempty"`
}

// A BlockChange is a block that was added or removed.
type BlockChange struct {
	store.Block
	Warnings []string `json:"warnings,omitempty"`
}

// A BlockList is the blocks in force.
type BlockList struct {
	Blocks []store.Block `json:"blocks"`
}

func (s *Server) listBlocks(*http.Request) (BlockList, error) {
	return BlockList{append([]store.Block{}, s.node.State().Blocks.Active(s.node.Now())...)}, nil
}

func (s *Server) addBlock(r *http.Request, b NewBlock) (BlockChange, error) {
	target, err := s.parseTarget(b.Target)
	if err != nil {
		return BlockChange{}, err
	}
	span, err := ParseSpan(b.For)
	if err != nil || span == 0 {
		return BlockChange{}, invalidf("a block needs a length of time, such as 90m or 7d, not %q", b.For)
	}
	until := s.node.Now().Add(span).UTC().Round(time.Millisecond)
	added := BlockChange{Block: store.Block{Target: target, Until: until, Reason: b.Reason, By: caller(r)}}
	if _, known := s.node.State().Consumers.ByName(target.Consumer); !known && !target.Network.IsValid() {
		added.Warnings = []string{fmt.Sprintf("no consumer %q is stored: the block holds if a JWT or a trusted proxy names it", target.Consumer)}
	}
	_, err = s.change(r, store.AddBlock{Target: target, Until: until, Reason: b.Reason}, "block added", "target", target.Name(), "until", until)
	return added, err
}

func (s *Server) removeBlock(r *http.Request) (removed BlockChange, err error) {
	if removed.Target, err = s.parseTarget(r.URL.Query().Get("target")); err != nil {
		return removed, err
	}
	if _, err := s.change(r, store.RemoveBlock{Target: removed.Target}, "block removed", "target", removed.Name()); err != nil {
		return removed, err
	}
	removed.Until = s.node.Now().UTC()
	if until, blocked := s.node.State().Blocks.Addr(removed.Network.Addr(), removed.Until); blocked {
		removed.Warnings = []string{fmt.Sprintf("another block keeps %s out until %s", removed.Network.Addr(), until.Format(time.RFC3339))}
	}
	return removed, nil
}

// nearAddress matches what was meant as an address. Taken for a consumer, it would block nobody.
var nearAddress = regexp.MustCompile(`^(\d+\.[\d.*]+|\[?[[:xdigit:]]*:[[:xdigit:]]*:.*)([-/:, ].*)?$`)

func (s *Server) parseTarget(text string) (store.Target, error) {
	text = strings.TrimSpace(text)
	if network, err := netip.ParsePrefix(text); err == nil {
		return store.NetworkTarget(network), nil
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		return store.NetworkTarget(netip.PrefixFrom(addr, addr.BitLen())), nil
	}
	consumers := s.node.State().Consumers
	if _, known := consumers.ByName(text); !known && (text == "" || nearAddress.MatchString(text)) {
		return store.Target{}, invalidf("%q is not an address, a network such as 203.0.113.0/24, or a consumer", text)
	}
	if owner, isKey := consumers.Owner(store.HashAPIKey([]byte(text))); isKey && owner != text {
		return store.Target{}, invalidf("that is an API key of consumer %q: block it by name", owner)
	}
	return store.Target{Consumer: text}, nil
}

// ParseSpan reads a length of time as [time.ParseDuration] does, or a number of days such as 7d.
func ParseSpan(text string) (time.Duration, error) {
	const day, mostDays = 24 * time.Hour, 3660
	span, err := time.ParseDuration(text)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		span = time.Duration(days) * day
	}
	if err != nil || span < 0 || span > mostDays*day {
		return 0, invalidf("%q is not a length of time, such as 90m or 7d, of at most %d days", text, mostDays)
	}
	return span, nil
}
