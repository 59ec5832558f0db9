package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// These ports are below those that a system hands out by itself, so no connection
// takes one before its server starts, or while that restarts.
const firstPort, portCount = 12_000, 20_000

var givenPorts sync.Map

// FreePorts returns free ports of the loopback address. It never returns one twice.
func FreePorts(n int) (ports []string, _ error) {
	for range 100 * n {
		port := firstPort + rand.IntN(portCount)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			continue
		}
		_ = l.Close()
		if ports = append(ports, strconv.Itoa(port)); len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("there are no %d free ports from %d on", n, firstPort)
}
