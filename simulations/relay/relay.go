// Package relay puts distance between real processes, which run no code that knows of it.
package relay

import (
	"bytes"
	"net"
	"sync"
	"time"
)

const inFlight = 4096 // parcels on one link

// A parcel is bytes in flight.
type parcel struct {
	due  time.Time
	data []byte
}

// Join carries bytes both ways between two TCP connections, each after delay, until both have ended.
// Before each write it calls hold, which may wait as a partition would.
func Join(a, b net.Conn, delay time.Duration, hold func()) {
	var pipes sync.WaitGroup
	pipes.Go(func() { pipe(a, b, delay, hold) })
	pipes.Go(func() { pipe(b, a, delay, hold) })
	pipes.Wait()
}

func pipe(to, from net.Conn, delay time.Duration, hold func()) {
	queue := make(chan parcel, inFlight)
	go func() {
		defer close(queue)
		buf := make([]byte, 32<<10)
		for {
			size, err := from.Read(buf)
			queue <- parcel{time.Now().Add(delay), bytes.Clone(buf[:size])}
			if err != nil {
				return
			}
		}
	}()
	for p := range queue {
		time.Sleep(time.Until(p.due))
		hold()
		if _, err := to.Write(p.data); err != nil {
			from.Close()
		}
	}
	_ = to.(*net.TCPConn).CloseWrite()
}

// Packets passes each packet that arrives at conn to deliver, after delay, until conn is closed.
func Packets(conn *net.UDPConn, delay time.Duration, deliver func(from *net.UDPAddr, data []byte)) {
	type packet struct {
		parcel
		from *net.UDPAddr
	}
	queue := make(chan packet, inFlight)
	defer close(queue)
	go func() {
		for p := range queue {
			time.Sleep(time.Until(p.due))
			deliver(p.from, p.data)
		}
	}()
	buf := make([]byte, 64<<10)
	for {
		size, from, err := conn.ReadFromUDP(buf)
		if err != nil {
			return
		}
		queue <- packet{parcel{time.Now().Add(delay), bytes.Clone(buf[:size])}, from}
	}
}
