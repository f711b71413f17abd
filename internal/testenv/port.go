package testenv

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const (
	loopback = "127.0.0.1"

	// The range lies above the servers' usual ports and below those that the kernel gives to outgoing
	// connections, so nothing takes the port of a killed server before it restarts.
	firstPort, portCount = 28000, 4000
)

// claims holds a UDP socket on each port handed out, which keeps other test processes off it.
var claims struct {
	sync.Mutex
	sockets []*net.UDPConn
}

// ReservePort returns a free loopback TCP port that stays reserved until this process ends.
func ReservePort() (int, error) {
	for range portCount {
		port := firstPort + rand.IntN(portCount)
		claim, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(loopback), Port: port})
		if err != nil {
			continue
		}
		probe, err := net.Listen("tcp", localAddr(port))
		if err != nil {
			_ = claim.Close()
			continue
		}
		claims.Lock()
		claims.sockets = append(claims.sockets, claim)
		claims.Unlock()
		return port, probe.Close()
	}
	return 0, errors.New("no free loopback port")
}

func reservePorts(ports ...*int) (err error) {
	for _, port := range ports {
		if *port, err = ReservePort(); err != nil {
			return err
		}
	}
	return nil
}

func localAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
