package apiclient

import (
	"context"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// job implements control.StartedJob for a job that the server runs.
type job struct {
	lease *Lease
	id    int64

	mu sync.Mutex
	// last keeps the output readable after the lease ends.
	last control.JobProgress
}

// StartJob asks the server to start a job. The server stops it when the lease ends, at the latest.
func (l *Lease) StartJob(ctx context.Context, spec control.Job) (control.StartedJob, error) {
	status, err := CallLease(ctx, l, api.StartJob, spec)
	if err != nil {
		return nil, err
	}
	return &job{lease: l, id: status.ID}, nil
}

func (j *job) Progress() control.JobProgress {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.last.Ended {
		if status, ok := callOrFail(j.lease, api.GetJob, api.None{}, j.id); ok {
			j.last = control.JobProgress{Output: string(status.Output), Ended: status.Ended}
		} else {
			j.last.Ended = true
		}
	}
	return j.last
}

func (j *job) Wait(ctx context.Context) (control.Outcome, error) {
	status, err := CallLease(ctx, j.lease, api.AwaitJob, api.None{}, j.id)
	return control.Outcome{Output: j.Progress().Output, ExitCode: status.ExitCode}, err
}

func (j *job) Stop() error {
	if j.Progress().Ended {
		return nil
	}
	_, err := callBounded(j.lease, api.StopJob, api.None{}, j.id)
	j.Progress()
	return err
}
