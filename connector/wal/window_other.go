//go:build !linux

package wal

import "net"

// setWindow has no means here, so the pacer's pauses work alone.
func setWindow(net.Conn, int) {}
