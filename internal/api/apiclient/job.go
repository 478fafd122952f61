package apiclient

import (
	"context"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// job is a control.StartedJob that the cluster's owner runs.
type job struct {
	cluster *Cluster
	number  int

	mu sync.Mutex
	// last keeps the output readable after the lease.
	last control.JobProgress
}

// StartJob implements control.View.
func (c *Cluster) StartJob(ctx context.Context, spec control.Job) (control.StartedJob, error) {
	number, err := StartJob.Call(ctx, c, spec)
	if err != nil {
		return nil, err
	}
	return &job{cluster: c, number: number}, nil
}

func (j *job) Progress() control.JobProgress {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.last.Ended {
		if progress, ok := get(j.cluster, JobProgress, j.number); ok {
			j.last = progress
		} else {
			j.last.Ended = true
		}
	}
	return j.last
}

func (j *job) Wait(ctx context.Context) (control.Outcome, error) {
	outcome, err := WaitJob.Call(ctx, j.cluster, j.number)
	outcome.Output = j.Progress().Output
	return outcome, err
}

func (j *job) Stop() error {
	if j.Progress().Ended {
		return nil
	}
	_, err := StopJob.Call(context.Background(), j.cluster, j.number)
	j.Progress()
	return err
}
