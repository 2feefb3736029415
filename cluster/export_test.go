package cluster

// Crash ends the node with no word to its peers.
func (c *Cluster) Crash() {
	_ = c.network.port.Close()
	c.stop()
	c.work.Wait()
	c.tending.Lock()
	defer c.tending.Unlock()
	_, _, _ = c.closeServer(), c.network.close(), c.dir.Close()
	c.close = func() error { return nil }
}
