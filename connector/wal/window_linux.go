package wal

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// nearMicros is the round trip within which even a narrow window carries more than a server decodes.
const nearMicros = 500

// setWindow sizes the receive buffer for a near server. A distant one keeps
// the kernel's tuning. A failure only costs speed.
func setWindow(conn net.Conn, bytes int) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Min_rtt < nearMicros {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, bytes)
		}
	})
}
