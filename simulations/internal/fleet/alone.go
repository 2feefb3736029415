package fleet

import "github.com/tidegate/tidegate/node/limiter"

// Alone returns the limiter of a node that stands alone. Tick it now and then, so that idle keys expire.
func Alone(region string, maxKeys int, now int64) *limiter.Limiter {
	self := limiter.Peer{Name: "alone", Region: region}
	l := limiter.New(limiter.Config{Name: self.Name, Region: region, Boot: 1, MaxKeys: maxKeys, Wake: func() {}}, now)
	l.SetPeers(now, nil)
	l.SetRoster(now, []limiter.Peer{self})
	return l
}

// Nobody is whom a limiter that stands alone sends to.
type Nobody struct{}

// Send drops the message.
func (Nobody) Send(string, []byte) {}

// SendReliable drops the message.
func (Nobody) SendReliable(string, []byte) {}
