package kafkatest

import "github.com/kraftchaos/kraftchaos/harness"

// Network returns the way in for an application in a container of its own. It needs the docker runtime.
func (k *Cluster) Network() harness.Network {
	k.t.Helper()
	network, err := k.cluster.Network()
	k.must(err)
	return network
}
