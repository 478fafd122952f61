package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
)

const (
	archiveFile   = "kafka.jsa"
	classListFile = "classes.txt"
	trainingLimit = 5 * time.Minute
)

// install makes another version of Kafka ready for this cluster's nodes.
func (c *Cluster) install(ctx context.Context, version string) (*installed, error) {
	kafka, err := c.runtime.Install(ctx, version)
	if err != nil {
		return nil, err
	}
	return c.prepare(ctx, kafka)
}

// prepare gets the class-data archive, from which a JVM maps Kafka's classes instead of loading them.
func (c *Cluster) prepare(ctx context.Context, kafka runtime.Kafka) (*installed, error) {
	c.mu.Lock()
	known := c.installed[kafka.Key]
	c.mu.Unlock()
	if known != nil {
		return known, nil
	}
	ready := &installed{Kafka: kafka}
	if c.training {
		return ready, nil
	}
	dir, err := c.cache.Ensure(ctx, cache.Entry{
		Name:  "archive-" + kafka.Version + "-" + cache.Key(append([]string{kafka.Key}, smallJVM...)...),
		Doing: "warming up Kafka " + kafka.Version,
		Build: func(ctx context.Context, dir, _ string) error { return c.buildArchive(ctx, ready, dir) },
	})
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, archiveFile)); err == nil {
		if ready.archive, err = c.site.Share(filepath.Join(dir, archiveFile)); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.installed[kafka.Key] = ready
	return ready, nil
}

// buildArchive dumps a static archive. Unlike a dynamic one, it needs no base
// archive in the JRE, and can hold what a Raft leader and its followers each loaded.
func (c *Cluster) buildArchive(ctx context.Context, kafka *installed, dir string) error {
	classes, err := c.train(ctx, kafka.Kafka)
	if err != nil {
		return fmt.Errorf("warm up Kafka %s: %w", kafka.Version, err)
	}
	outcome, err := c.run(ctx, kafka, Job{
		Arguments: []string{"-Xshare:dump", "-XX:SharedClassListFile=" + classListFile, "-XX:SharedArchiveFile=" + archiveFile},
		Files:     map[string][]byte{classListFile: []byte(classes)},
		collect: func(from string) error {
			archive, err := c.site.Agent().Read(from + "/" + archiveFile)
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, archiveFile), archive, 0o644)
		},
	})
	if err == nil && outcome.ExitCode != 0 {
		c.cache.Say("this JVM writes no class-data archive, so nodes will start more slowly: " + exitReason(outcome.Output))
	}
	return err
}

// train runs a small cluster, and returns the classes that its nodes loaded.
func (c *Cluster) train(ctx context.Context, kafka runtime.Kafka) (classes string, err error) {
	cluster := newCluster(Options{
		Topology: kraft.Topology{Nodes: kraft.Layout(3, 0)},
		Timeout:  trainingLimit,
		Timeline: timeline.NewRecorder(nil),
	}, c.runtime, c.cache)
	cluster.training = true
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if err := cluster.openSite(ctx); err != nil {
		return "", err
	}
	if err := cluster.launch(ctx, kafka); err != nil {
		return "", err
	}
	if err := cluster.AwaitUsable(ctx); err != nil {
		return "", err
	}
	if err := cluster.exercise(ctx); err != nil {
		return "", err
	}
	var lists []string
	for id := range cluster.nodes {
		list, err := cluster.site.Agent().Read(nodeDir(id) + "/" + classListFile)
		if err != nil {
			// Not every JVM can list its classes; the dump then fails, and is reported.
			continue
		}
		lists = append(lists, string(list))
	}
	return mergeClassLists(lists), nil
}

// exercise does what most tests do first: it produces, and consumes in a group.
func (c *Cluster) exercise(ctx context.Context) error {
	ctx, cancel := c.Bound(ctx)
	defer cancel()
	const name = "warm-up"
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Bootstrap()...), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.ConsumeTopics(name), kgo.ConsumerGroup(name), kgo.WithContext(ctx))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: name, Value: []byte(name)}).FirstErr(); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	for ctx.Err() == nil {
		if client.PollFetches(ctx).NumRecords() > 0 {
			return client.CommitUncommittedOffsets(ctx)
		}
	}
	return context.Cause(ctx)
}

var classNumber = regexp.MustCompile(` id: \d+`)

// mergeClassLists keeps each line once, without the number that its own JVM gave the class.
func mergeClassLists(lists []string) string {
	var merged strings.Builder
	seen := map[string]bool{}
	for _, list := range lists {
		for line := range strings.Lines(classNumber.ReplaceAllString(list, "")) {
			// A line without a newline is still being written. A line with a source depends on those numbers.
			if strings.HasSuffix(line, "\n") && !strings.Contains(line, " source: ") && !seen[line] {
				seen[line] = true
				merged.WriteString(line)
			}
		}
	}
	return merged.String()
}
