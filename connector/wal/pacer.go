package wal

import "time"

const (
	// backlogBytes is how much the server sends without catching up before it
	// counts as behind, and latency stops mattering.
	backlogBytes = 256 << 10
	// A read of under trickleBytes shows that nothing has piled up.
	trickleBytes = 2 << 10
	// A pause must fill the window but not the server's own buffer, so it is
	// longest for messages up to smallBytes, and shrinks as they grow.
	longestPause = 40 * time.Millisecond
	smallBytes   = 128
	// From largeBytes on, a message costs the server far more than its packet.
	largeBytes = 1 << 10
	// A narrow window fills early in a pause, but holds up large messages.
	narrowWindow = 128 << 10
	wideWindow   = 1 << 20
)

// pacer reads a backlog in gulps. The server makes one send for each message,
// and while the reader has room each is a packet of its own, which costs the
// server as much as decoding does. Behind a full window, sends are merged.
type pacer struct {
	behind    int // bytes since the server last caught up
	trickling bool
	meanBytes float64 // of recent messages
	window    int     // the receive buffer's size; zero until it is set
}

func (p *pacer) received(bytes int) { p.behind, p.trickling = p.behind+bytes, bytes < trickleBytes }

func (p *pacer) decoded(bytes int) {
	const remembered = 256
	p.meanBytes += (float64(bytes) - p.meanBytes) / remembered
}

func (p *pacer) caughtUp() { p.behind = 0 }

// fitWindow reports whether window has changed.
func (p *pacer) fitWindow() bool {
	before := p.window
	if p.meanBytes >= largeBytes {
		p.window = wideWindow
	} else if p.meanBytes < largeBytes/2 {
		p.window = narrowWindow
	}
	return p.window != before
}

// pause lets the window fill, if a backlog comes in single messages.
func (p *pacer) pause() {
	if p.trickling && p.behind >= backlogBytes && p.meanBytes < largeBytes {
		p.trickling = false
		time.Sleep(time.Duration(float64(longestPause) * smallBytes / max(p.meanBytes, smallBytes)))
	}
}
