package judge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The test binary is also the outside program, when it runs as "BINARY program MODE true|false".
const programArgument = "program"

// In every mode the client id culprit may make the mistake, and bystander makes none.
const (
	culprit    = "shop"
	bystander  = "audit"
	partitions = 3
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == programArgument {
		runProgram(os.Args[2], os.Args[3] == "true")
		return
	}
	os.Exit(m.Run())
}

// program knows only its bootstrap address and its topic.
type program struct {
	// running ends on SIGTERM.
	running  context.Context
	seeds    []string
	topic    string
	mistaken bool
}

// modes lists the clients that run side by side in each mode.
var modes = map[string][]func(program){
	"acks":           {program.produceWithLeaderAck, program.produceSoundly},
	"idempotence":    {program.produceWithoutIdempotence, program.produceSoundly},
	"resend":         {program.resendAfterTimeout, program.produceSoundly},
	"sound":          {program.produceWithRetries, program.produceSoundly},
	"stale-leader":   {program.produceToFirstLeaders, program.produceSoundly},
	"fatal-error":    {program.failForever, program.produceSoundly},
	"give-up":        {program.giveUp, program.produceSoundly},
	"reconnect":      {program.reconnectOnError, program.produceSoundly},
	"commit-error":   {program.swallowCommitError, program.produceSoundly},
	"send-error":     {program.commitDespiteSendError, program.produceSoundly},
	"isolation":      {program.abortOnPurpose, program.readUncommitted, program.readWithoutGroup},
	"commit-first":   {program.commitBeforeProcessing, program.readWithoutGroup},
	"reverse":        {program.processInReverse, program.readWithoutGroup},
	"stop-consuming": {program.stopConsuming, program.readWithoutGroup},
	"rejoin":         {program.rejoinOnError, program.readWithoutGroup},
}

func runProgram(mode string, mistaken bool) {
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	p := program{running, strings.Split(os.Getenv("KRAFTCHAOS_BOOTSTRAP"), ","), os.Getenv("KRAFTCHAOS_TOPIC"), mistaken}
	var clients sync.WaitGroup
	for _, client := range modes[mode] {
		clients.Go(func() { client(p) })
	}
	clients.Wait()
}

// must ends the program on an error that no spec plants.
func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (p program) connect(id string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(p.seeds...), kgo.ClientID(id), kgo.DisableClientMetrics(),
		kgo.DefaultProduceTopic(p.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.FetchMaxWait(100 * time.Millisecond),
	}, options...)...)
	must(err)
	return client
}

// pause reports false once the program is to stop.
func (p program) pause() bool {
	select {
	case <-p.running.Done():
		return false
	case <-time.After(20 * time.Millisecond):
		return true
	}
}

// The program prints one event on each line. The first three are those of Kafka's verifiable clients, and kraftchaos ignores the rest.
const (
	sent      = "producer_send_success"
	failed    = "producer_send_error"
	processed = "record_data"
	timedOut  = "timed_out"
	restarted = "restarted"
)

type event struct {
	Name      string `json:"name"`
	Topic     string `json:"topic"`
	Value     string `json:"value"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"`
	Message   string `json:"message,omitzero"`
}

func eventOf(name string, record *kgo.Record) event {
	return event{Name: name, Topic: record.Topic, Value: string(record.Value), Partition: int(record.Partition), Offset: record.Offset}
}

func (e event) print() { must(json.NewEncoder(os.Stdout).Encode(e)) }

func printOutcome(record *kgo.Record, err error) {
	e := eventOf(sent, record)
	if err != nil {
		e.Name, e.Message = failed, err.Error()
	}
	e.print()
}

// record returns a client's n-th record. Records go to the partitions in turn.
func (p program) record(id string, n int) *kgo.Record {
	return &kgo.Record{Topic: p.topic, Partition: int32(n % partitions), Value: fmt.Appendf(nil, `{"id":"%s-%d"}`, id, n)}
}
