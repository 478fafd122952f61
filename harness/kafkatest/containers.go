package kafkatest

import "github.com/kraftchaos/kraftchaos/harness"

// Network returns the Docker network for an application that runs in its own container. It needs the docker runtime.
func (k *Cluster) Network() harness.Network {
	k.t.Helper()
	network, err := k.cluster.Network()
	k.must(err)
	return network
}
