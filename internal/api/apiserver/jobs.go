package apiserver

import (
	"context"

	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

func handleJobs(all map[string]handler) {
	on(all, apiclient.StartJob, func(ctx context.Context, l *lease, spec control.Job) (int, error) {
		job, err := control.Of(l.cluster).StartJob(ctx, spec)
		if err != nil {
			return 0, err
		}
		context.AfterFunc(l.held, func() { _ = job.Stop() })
		l.mu.Lock()
		defer l.mu.Unlock()
		l.jobs = append(l.jobs, job)
		return len(l.jobs) - 1, nil
	})
	on(all, apiclient.JobProgress, func(_ context.Context, l *lease, job int) (control.JobProgress, error) {
		return l.job(job).Progress(), nil
	})
	on(all, apiclient.WaitJob, func(ctx context.Context, l *lease, job int) (control.Outcome, error) { return l.job(job).Wait(ctx) })
	on(all, apiclient.StopJob, func(_ context.Context, l *lease, job int) (none, error) { return none{}, l.job(job).Stop() })
}

func (l *lease) job(number int) control.StartedJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jobs[number]
}
