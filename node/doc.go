// Package node runs a tidegate node inside a Go program, alone or as a full member of a fleet.
//
// Start one with [New]. Then put [Node.Middleware] around an HTTP handler, or ask about a rule and
// a key with [Node.Allow] and [Node.Wait]. Each decides from this process's memory.
//
// Servers of other kinds describe a request to [Node.Decide], or name several keys at once to
// [Node.Check], and send what the [Decision] renders.
package node
