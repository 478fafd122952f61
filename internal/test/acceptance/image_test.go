//go:build linux

package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/session/app"
)

// serviceProgram builds testdata/service.
func serviceProgram(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "service")
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", program, "./testdata/service")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	expectations(t).Expect(err).NotTo(HaveOccurred(), "%s", output)
	return program
}

// serviceImage makes an image of that program alone, with a user of its own.
func serviceImage(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile(serviceProgram(t))
	expectations(t).Expect(err).NotTo(HaveOccurred())
	return importFiles(t, map[string][]byte{"service": content}, `ENTRYPOINT ["/service"]`, "USER 4321", "VOLUME /data")
}

func serviceOf(image string, arguments ...string) workload.App {
	return workload.App{
		Name: "service", Image: image, Command: arguments, Ready: "http://127.0.0.1:{port}/",
		Env: map[string]string{"BROKERS": "{bootstrap}", "ADDRESS": "127.0.0.1:{port}"},
	}
}

// appRun is a set of apps without a session, so that a test can see their errors and logs.
type appRun struct {
	*app.Set
	log *gbytes.Buffer
}

func (appRun) InstanceChanged(history.Instance)    {}
func (r appRun) AppLog(history.Instance) io.Writer { return r.log }

func newAppRun(t *testing.T, k *kafkatest.Cluster) appRun {
	r := appRun{log: gbytes.NewBuffer()}
	r.Set = app.NewSet(k.Harness(), r)
	r.NoteTopic(k.CreateTopic(harness.Topic{}).Name)
	t.Cleanup(r.Release)
	return r
}

func (r appRun) start(t *testing.T, spec workload.App) *app.App {
	t.Helper()
	started, err := r.Start(t.Context(), spec)
	expectations(t).Expect(err).NotTo(HaveOccurred())
	return started
}

func (r appRun) lastChange() history.InstanceChange {
	changes := r.History()[0].Changes
	return changes[len(changes)-1]
}

func ask(instance *app.Instance, limit time.Duration) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: limit}
	response, err := client.Get(instance.Expand("http://127.0.0.1:{port}/")) //nolint:noctx // The client has a timeout.
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// acksSince counts the answers to an instance's Produce requests from now on.
func acksSince(k *kafkatest.Cluster, instance string) func() int {
	since := k.Now()
	return func() (count int) {
		for _, e := range k.Harness().Trace(since).Exchanges {
			if e.App == instance && e.API == wire.Produce && e.Sent > since && e.Fate == wire.Answered {
				count++
			}
		}
		return count
	}
}

func TestAnImageIsAnApp(t *testing.T) {
	onlyOn(t, harness.Docker)
	image, shared := serviceImage(t), kafkatest.Share(oneNode)
	t.Cleanup(func() { _ = shared.Stop() })
	t.Run("its output is in the evidence", func(t *testing.T) { storesAndLogs(t, shared, image) })
	// A lease has the longer way to the tap, and the same code at its end.
	k := shared.Lease(t)
	t.Run("faults hit one instance", func(t *testing.T) { faultsHitOneContainer(t, k, image) })
	t.Run("it has files and an input", func(t *testing.T) {
		g, run := expectations(t), newAppRun(t, k)
		spec := serviceOf(image, "-greeting={dir}/greeting", "-input={dir}/input")
		spec.Files = map[string]string{"greeting": "this is {instance}"}
		instance := run.start(t, spec).Instances()[0]
		g.Expect(ask(instance, waitLimit)).To(Equal(fmt.Sprint("this is 1 as user ", os.Getuid())))
		for _, want := range []string{"line\n", "line\nline\n"} {
			g.Expect(instance.Feed(t.Context(), "line")).To(Succeed())
			g.Eventually(os.ReadFile).WithArguments(instance.Expand("{dir}/input")).Should(BeEquivalentTo(want))
			k.Inject(chaos.Kill(chaos.App("service"))).Heal()
		}
	})
	t.Run("it is killed after its grace", func(t *testing.T) {
		run, spec := newAppRun(t, k), serviceOf(image, "-deaf")
		spec.Grace = 300 * time.Millisecond
		run.start(t, spec).Stop(t.Context())
		expectations(t).Expect(run.lastChange()).To(And(HaveField("Status", history.Stopped), HaveField("Hung", true)))
	})
	t.Run("one that cannot start says why", func(t *testing.T) {
		g := expectations(t)
		g.Expect(newAppRun(t, k).Start(t.Context(), serviceOf(image, "-input=/no/folder"))).Error().
			To(And(MatchError(app.ErrFailed), MatchError(MatchRegexp("(?s)exit status 1.*/no/folder"))))
		empty := importImage(t, "nothing")
		for _, command := range [][]string{nil, {"/missing"}} {
			g.Expect(newAppRun(t, k).Start(t.Context(), serviceOf(empty, command...))).Error().
				To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring("start image "+empty))))
		}
	})
	t.Run("a missing image is named", func(t *testing.T) {
		missing := imageAt(serveRegistry(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v2/" {
				refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
			}
		}))
		expectations(t).Expect(newAppRun(t, k).Start(t.Context(), serviceOf(missing))).Error().
			To(And(MatchError(harness.ErrInvalid), explain("get image "+missing, "build it first")))
	})
	t.Run("on a remote engine it has a port but no folder", func(t *testing.T) {
		g, missing := expectations(t), t.TempDir()
		t.Setenv("DOCKER_HOST", serveSocket(t, engineProxy(t, editCreate("app", func(request *container.CreateRequest) {
			for i, mount := range request.HostConfig.Mounts {
				request.HostConfig.Mounts[i].Source = missing + mount.Source
			}
		}))))
		g.Expect(newAppRun(t, k).Start(t.Context(), serviceOf(image, "-input={dir}/input"))).Error().
			To(And(MatchError(harness.ErrInvalid), explain("cannot see this machine's folders", "TMPDIR")))
		g.Expect(ask(newAppRun(t, k).start(t, serviceOf(image)).Instances()[0], waitLimit)).To(HaveSuffix("as user 4321"))
	})
	left := slices.DeleteFunc(footprintOf(t, os.Getpid(), t.TempDir()).containers(), func(c container.Summary) bool {
		return strings.Contains(c.Names[0], "-spare-") // The node was restarted, so the cluster may keep one.
	})
	expectations(t).Expect(left).To(HaveLen(2), "only the node and its sidecar")
}

func storesAndLogs(t *testing.T, shared *kafkatest.Shared, image string) {
	artifacts := t.TempDir()
	// The evidence is complete once this has ended.
	t.Run("of a flow through a kill", func(t *testing.T) {
		t.Setenv(session.ArtifactsVariable, artifacts)
		t.Setenv(session.KeepVariable, "1")
		k := shared.Lease(t)
		k.CreateTopic(harness.Topic{})
		service := k.App(serviceOf(image, "-input={dir}/input"))
		flow := k.Flow(workload.Flow{From: workload.Stdin{Rate: 20}, To: workload.File("{dir}/input")})
		flow.AwaitMoreArrivals(5)
		k.Inject(chaos.Kill(service.All())).Heal()
		flow.AwaitMoreArrivals(5)
		k.Verify(k.Finish(), check.ExactlyOnce)
	})
	g := expectations(t)
	logs, _ := filepath.Glob(filepath.Join(artifacts, "*", "*", "app-service-1.log"))
	g.Expect(logs).NotTo(BeEmpty())
	g.Expect(os.ReadFile(logs[0])).To(MatchRegexp("(?s)hello from instance 1.*hello from instance 1.*goodbye"), "the evidence has the output of both starts")
}

func faultsHitOneContainer(t *testing.T, k *kafkatest.Cluster, image string) {
	g, run, spec := expectations(t), newAppRun(t, k), serviceOf(image)
	spec.Instances = 2
	first, target := run.start(t, spec).Instances()[0], chaos.InstanceOf("service", 1)
	awaitAcks := func(instance string) {
		t.Helper()
		g.Eventually(acksSince(k, instance)).Should(BeNumerically(">=", 5), instance)
	}
	for _, c := range []struct {
		fault chaos.Fault
		then  func()
	}{
		{chaos.Isolate(target), func() { g.Expect(ask(first, waitLimit)).To(ContainSubstring("as user")) }},
		{chaos.Pause(target), func() { g.Expect(ask(first, 300*time.Millisecond)).Error().To(MatchError(os.IsTimeout, "a timeout")) }},
		{chaos.Kill(target), func() { g.Expect(ask(first, waitLimit)).Error().To(MatchError(syscall.ECONNREFUSED)) }},
		{chaos.Stop(target), func() {
			g.Expect(run.lastChange()).To(And(HaveField("Status", history.Stopped), HaveField("Exit", "")))
		}},
	} {
		awaitAcks("service/1")
		active := k.Inject(c.fault)
		awaitAcks("service/2")
		ofFirst := acksSince(k, "service/1")
		awaitAcks("service/2")
		g.Expect(ofFirst()).To(BeZero(), "under %s", c.fault)
		c.then()
		active.Heal()
	}
	awaitAcks("service/1")
	g.Expect(strings.Count(string(run.log.Contents()), "goodbye")).To(Equal(1), "only a stop lets it say that")

	k.Inject(chaos.Pause(target))
	k.Inject(chaos.Kill(target))
	k.HealAll()
	triggered := k.Inject(chaos.Kill(target).When(chaos.Reply, wire.Filter{API: wire.Produce}, 0))
	triggered.AwaitHits(1)
	g.Eventually(run.lastChange).Should(HaveField("Status", history.Killed))
	triggered.Heal()
	k.Inject(chaos.Restart(target))
	g.Expect(strings.Count(string(run.log.Contents()), "hello from instance 1")).To(Equal(6))

	k.Inject(chaos.MoveAddresses())
	awaitAcks("service/1")
	k.HealAll()
	k.Inject(chaos.Kill(chaos.Node(1))).Heal()
	awaitAcks("service/1")
}

func TestAnImageNeedsTheDockerRuntime(t *testing.T) {
	onlyOn(t, harness.Local)
	expectations(t).Expect(newAppRun(t, kafkatest.Start(t, oneNode)).Start(t.Context(), serviceOf("kraftchaos.localhost/service"))).Error().
		To(And(MatchError(harness.ErrInvalid), explain("needs the docker runtime", "a command instead")))
}

const serviceImageVariable = "KRAFTCHAOS_TEST_SERVICE_IMAGE"

// runsImages has one container that runs and one that is frozen. Neither ends with its input or on SIGTERM.
func runsImages(t *testing.T) {
	k, spec := kafkatest.Start(t, oneNode), serviceOf(os.Getenv(serviceImageVariable), "-deaf", "-input={dir}/input")
	k.CreateTopic(harness.Topic{})
	spec.Instances = 2
	k.Inject(chaos.Pause(k.App(spec).Instance(2)))
	awaitParent()
}

func TestNoAppContainerOutlivesAKilledTest(t *testing.T) {
	onlyOn(t, harness.Docker)
	g, user := expectations(t), startSubject(t, "runs images", map[string]string{serviceImageVariable: serviceImage(t)})
	user.awaitClusters(1)
	service := HavePrefix("/service")
	if isPodman(t) {
		service = ContainSubstring("-deaf") // Podman lists a command without its entrypoint.
	}
	g.Expect(user.containers()).To(ContainElements(
		And(HaveField("Command", service), HaveField("State", container.StateRunning)),
		And(HaveField("Command", service), HaveField("State", container.StatePaused))))
	g.Expect(syscall.Kill(-user.process.Pid, syscall.SIGKILL)).To(Succeed())
	g.Expect(user.wait()).To(ContainSubstring("exit: signal: killed"))
	g.Eventually(user.all).Should(BeEmpty())
}
