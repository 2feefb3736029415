package gossip

import (
	"errors"
	"fmt"

	"github.com/hashicorp/memberlist"
)

// ErrNameTaken is wrapped by the error of a node whose name a live node holds.
var ErrNameTaken = errors.New("the name is taken")

// Taken yields an error if this node, on arriving, finds its name held by another.
func (l *List) Taken() <-chan error { return l.search.taken }

// checkName refuses to merge with a list that has this node's name at another address. That is
// either a twin, or this node before a crash, which the fleet will soon find dead.
func (l *List) checkName(theirs []*memberlist.Node) error {
	for _, n := range theirs {
		holder := memberOf(n)
		gone := n.State == memberlist.StateDead || n.State == memberlist.StateLeft
		if holder.Name != l.name || holder.Addr == l.config.Port.Addr || gone {
			continue
		}
		l.search.deferred.Store(true)
		if twin, err := l.probe(holder.Contact); err != nil || twin.Boot == l.config.Self().Boot {
			return fmt.Errorf("the fleet has yet to give up on %s at %s", l.name, holder.Addr)
		}
		err := fmt.Errorf("%w: a node called %s is running at %s; give this one another --name", ErrNameTaken, l.name, holder.Addr)
		if !l.Looked() { // the one that was there first stays
			select {
			case l.search.taken <- err:
			default:
			}
		}
		return err
	}
	return nil
}
