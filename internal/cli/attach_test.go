//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
)

func TestATestAttachesToUp(t *testing.T) {
	slow(t)
	u := newUser(t)
	t.Setenv(socket.DirVariable, filepath.Join(u.dir, "sockets"))
	t.Setenv(apiserver.AttachVariable, "dev")
	u.variables = append(u.variables, socket.DirVariable+"="+os.Getenv(socket.DirVariable))
	up, running := u.up("--name=dev", "--topic=mine")
	defer func() { t.Logf("up said:\n%s", up.Err.Contents()) }()

	for range 2 {
		t.Run("edit and run", func(t *testing.T) {
			k := kafkatest.Start(t, harness.Config{Brokers: 1})
			NewWithT(t).Expect(k.Bootstrap()).To(Equal(running.Bootstrap))
			NewWithT(t).Expect(k.State().Topic("mine")).NotTo(BeEmpty())
			load := k.Load(k.CreateTopic(harness.Topic{Name: "orders"}), workload.Producer{})
			load.AwaitMoreAcks(10)
			k.Inject(chaos.Drop(wire.Produce).At(chaos.Reply).Times(1)).AwaitHits(1)
			load.AwaitMoreAcks(10)
			k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates)
		})
	}
}
