package lender

import (
	"context"

	"github.com/kraftchaos/kraftchaos/internal/control"
	"github.com/kraftchaos/kraftchaos/internal/remote"
)

func handleJobs(all map[string]handler) {
	on(all, remote.StartJob, func(ctx context.Context, l *lease, spec control.Job) (int, error) {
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
	on(all, remote.JobProgress, func(_ context.Context, l *lease, job int) (control.JobProgress, error) {
		return l.job(job).Progress(), nil
	})
	on(all, remote.WaitJob, func(ctx context.Context, l *lease, job int) (control.Outcome, error) { return l.job(job).Wait(ctx) })
	on(all, remote.StopJob, func(_ context.Context, l *lease, job int) (none, error) { return none{}, l.job(job).Stop() })
}

func (l *lease) job(number int) control.StartedJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jobs[number]
}
