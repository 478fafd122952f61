package agent

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// States in /proc/net/tcp.
const (
	tcpEstablished = 1
	tcpListening   = 10
)

func inspect(marker string) (Process, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return Process{}, err
	}
	for _, proc := range all {
		if arguments, err := proc.CmdLine(); err == nil && slices.Contains(arguments, marker) {
			return read(proc)
		}
	}
	return Process{}, errors.New("it is not running")
}

func read(proc procfs.Proc) (Process, error) {
	stat, statErr := proc.Stat()
	memory, memoryErr := proc.ProcSMapsRollup()
	threads, threadsErr := procfs.AllThreads(proc.PID)
	dialled, dialledErr := dialledBy(proc)
	running, names := false, []string{}
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil {
			running, names = running || stat.State != "T", append(names, stat.Comm)
		}
	}
	return Process{
		ID:      proc.PID,
		Threads: names,
		Stopped: !running,
		CPU:     time.Duration(stat.CPUTime() * float64(time.Second)),
		Memory:  int64(memory.Pss),
		Dialled: dialled,
	}, errors.Join(statErr, memoryErr, threadsErr, dialledErr)
}

func dialledBy(proc procfs.Proc) ([]string, error) {
	descriptors, err := proc.FileDescriptorTargets()
	if err != nil {
		return nil, err
	}
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	sockets, err := system.NetTCP()
	if err != nil {
		return nil, err
	}
	listening := map[string]bool{}
	for _, socket := range sockets {
		if socket.St == tcpListening {
			listening[address(socket.LocalAddr, socket.LocalPort)] = true
		}
	}
	var dialled []string
	for _, socket := range sockets {
		own := slices.Contains(descriptors, fmt.Sprintf("socket:[%d]", socket.Inode))
		if own && socket.St == tcpEstablished && !listening[address(socket.LocalAddr, socket.LocalPort)] {
			dialled = append(dialled, address(socket.RemAddr, socket.RemPort))
		}
	}
	return dialled, nil
}

func address(ip net.IP, port uint64) string {
	return net.JoinHostPort(ip.String(), strconv.FormatUint(port, 10))
}
