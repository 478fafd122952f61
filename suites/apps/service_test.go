package apps_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// service is a small service with a choice of mistakes. It runs as a function, or as a process of this test binary.
type service struct {
	Kind kind
	// In and Out are topics, and Table is a file with a line for each stored record.
	In, Out, Group, Table string
	// Static gives each instance a group instance id, and NextGeneration uses the protocol of KIP-848.
	Static, NextGeneration bool
	Session                time.Duration
}

type kind string

const (
	commitsFirst    kind = "commits before it writes"
	commitsOften    kind = "commits before it writes, and again and again while it is idle"
	appends         kind = "writes before it commits"
	upserts         kind = "writes each id once, before it commits"
	copies          kind = "copies without transactions"
	copiesInTxn     kind = "copies in transactions"
	outboxMarksSoon kind = "marks a row before it is acknowledged"
	outbox          kind = "marks a row once it is acknowledged"
)

func newService(k *kafkatest.Cluster, kind kind) service {
	in, out := k.CreateTopic(harness.Topic{Name: k.Name("in"), Partitions: 4}), k.CreateTopic(harness.Topic{Name: k.Name("out"), Partitions: 2})
	// With this session, a spec that waited for it would time out.
	return service{Kind: kind, In: in.Name, Out: out.Name, Group: k.Name("group"), Table: filepath.Join(GinkgoT().TempDir(), "table"), Session: 5 * time.Minute}
}

const serviceVariable = "KRAFTCHAOS_TEST_SERVICE"

func (s service) asProcess(instances int) workload.App {
	settings, err := json.Marshal(s)
	Expect(err).NotTo(HaveOccurred())
	return workload.App{Name: "ledger", Instances: instances, Command: []string{os.Args[0]}, Env: map[string]string{serviceVariable: string(settings)}}
}

func (s service) asFunction(instances int) workload.App {
	return workload.App{Name: "ledger", Instances: instances, Run: func(ctx context.Context, i workload.Instance) error {
		return s.run(ctx, i.Bootstrap, fmt.Sprint(i.Number))
	}}
}

func runService(settings string) (exitCode int) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var s service
	err := json.Unmarshal([]byte(settings), &s)
	if err == nil {
		err = s.run(ctx, strings.Split(os.Getenv("KRAFTCHAOS_BOOTSTRAP"), ","), os.Getenv("KRAFTCHAOS_INSTANCE"))
	}
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (s service) run(ctx context.Context, bootstrap []string, instance string) error {
	// All instances share a client id, so only their addresses tell them apart.
	options := []kgo.Opt{kgo.SeedBrokers(bootstrap...), kgo.ClientID("ledger"), kgo.DefaultProduceTopic(s.Out), kgo.ProducerLinger(0)}
	options = append(options, kgo.MetadataMinAge(100*time.Millisecond))
	if s.Kind == outbox || s.Kind == outboxMarksSoon {
		return s.relay(ctx, options)
	}
	options = append(options, kgo.ConsumerGroup(s.Group), kgo.ConsumeTopics(s.In), kgo.SessionTimeout(s.Session),
		kgo.HeartbeatInterval(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))
	if s.Static {
		options = append(options, kgo.InstanceID(instance))
	}
	if s.NextGeneration {
		options = append(options, kgo.ServerSideBalancer())
	}
	if s.Kind == copiesInTxn {
		return s.copyInTransactions(ctx, append(options, kgo.TransactionalID(s.Group+instance)))
	}
	client, err := kgo.NewClient(append(options, kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll())...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for ; ctx.Err() == nil; client.AllowRebalance() {
		if records := client.PollFetches(ctx).Records(); len(records) > 0 {
			if err := s.handle(ctx, client, records); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s service) handle(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	write := func() error {
		if s.Kind == copies {
			return client.ProduceSync(ctx, copiesOf(records)...).FirstErr()
		}
		stored, ids := lines(s.Table), []string{}
		for _, record := range records {
			if s.Kind != upserts || !slices.Contains(stored, string(record.Value)) {
				ids = append(ids, string(record.Value))
			}
		}
		return appendLines(s.Table, ids...)
	}
	steps := []func() error{write, func() error { return client.CommitRecords(ctx, records...) }}
	if s.Kind == commitsFirst || s.Kind == commitsOften {
		slices.Reverse(steps)
	}
	if s.Kind == commitsOften {
		steps = append(steps, slices.Repeat(steps[:1], 20)...)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func copiesOf(records []*kgo.Record) (copied []*kgo.Record) {
	for _, record := range records {
		copied = append(copied, &kgo.Record{Key: record.Key, Value: record.Value})
	}
	return copied
}

func (s service) copyInTransactions(ctx context.Context, options []kgo.Opt) error {
	session, err := kgo.NewGroupTransactSession(options...)
	if err != nil {
		return err
	}
	defer session.Close()
	// This ends the transaction that an earlier start left open, whose offsets would keep the group waiting.
	_, _, err = session.Client().ProducerID(ctx)
	for err == nil && ctx.Err() == nil {
		records := session.PollFetches(ctx).Records()
		if len(records) == 0 {
			continue
		}
		if err = session.Begin(); err == nil {
			_, err = session.End(ctx, session.ProduceSync(ctx, copiesOf(records)...).FirstErr() == nil)
		}
	}
	return err
}

// relay publishes the rows of the table that are not marked in a second file.
func (s service) relay(ctx context.Context, options []kgo.Opt) error {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	for poll := time.Tick(10 * time.Millisecond); err == nil && ctx.Err() == nil; <-poll {
		marked := len(lines(s.Table + ".sent"))
		rows := lines(s.Table)[marked:]
		var records []*kgo.Record
		for _, row := range rows {
			records = append(records, kgo.StringRecord(row))
		}
		if s.Kind == outbox {
			err = client.ProduceSync(ctx, records...).FirstErr()
		} else {
			for _, record := range records {
				client.Produce(ctx, record, nil)
			}
		}
		if err == nil {
			err = appendLines(s.Table+".sent", rows...)
		}
	}
	return errors.Join(err, client.Flush(ctx))
}

// lines returns the whole lines of a file, which need not exist.
func lines(file string) []string {
	content, _ := os.ReadFile(file)
	all := strings.Split(string(content), "\n")
	return all[:len(all)-1]
}

func appendLines(name string, lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
	return errors.Join(err, file.Close())
}
