package limiter

// OnRights calls f once, when a charge that was [Pending] is worth deciding again. f must not block.
func (l *Limiter) OnRights(_ *Charge, f func()) { f() }
