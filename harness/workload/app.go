package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// App is your service. The harness starts it, starts it again if it exits, and aims faults at it as it does at a node.
//
// Command, Env, Files and Ready may hold these placeholders: {bootstrap}, the instance's own broker addresses; {dir}, a
// folder that all apps share and that outlives restarts; {instance}, from 1; {port}, a free port that the instance keeps;
// {topic}, the first topic; and {java-config} and {librdkafka-config}, files with the security settings.
type App struct {
	// Name is for targets such as app:NAME. The default is "app".
	Name string

	// Command is a program and its arguments. It runs without a shell. With Image it replaces the image's command.
	Command []string
	// Image is a container image. It needs the docker runtime. Each start is a new container on the cluster's network, with
	// the image's entrypoint and stop signal. {port} is the same inside and on this machine. A missing image is pulled.
	Image string
	// Run is your service as a function, which runs until ctx ends. When it is killed, its connections to Kafka
	// are severed first, so that no last commit gets out. It must make its clients from the Instance that it is given.
	Run func(ctx context.Context, instance Instance) error

	// Instances is how many run side by side. The default is 1.
	Instances int
	// Env is added to the variables of this process.
	Env map[string]string
	// Files are written into {dir} before each instance first starts, by name.
	Files map[string]string
	// Ready is a URL that answers 2xx once the instance can work.
	Ready string
	// WorkDir is where a Command runs. The default is the current folder.
	WorkDir string
	// Grace is how long it has to exit when it is told to. The default is 30 seconds, as in Kubernetes.
	Grace time.Duration
}

// Instance is what one start of an App's function is given.
type Instance struct {
	// Number counts the app's instances from 1. It stays the same across restarts.
	Number int
	// Bootstrap has broker addresses that only this start of this instance uses.
	Bootstrap []string
	// Resolver is nil unless the cluster has Names. Then Bootstrap has names that only it knows, so put it in your client's net.Dialer.
	Resolver *net.Resolver
	// Dir and Port are {dir} and {port}.
	Dir  string
	Port int
	// Stdin has the lines of a flow whose source is the app's input.
	Stdin io.Reader
	// Log goes into the evidence.
	Log io.Writer
}

// Logger returns one that writes to Log, at every level. It leaves out the time, which the evidence adds to each line.
func (i Instance) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(i.Log, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
		if len(groups) == 0 && a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime {
			return slog.Attr{}
		}
		return a
	}}))
}

var appName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// maxInstances is far more than a machine that also runs the cluster can carry.
const maxInstances = 100

// Validate reports everything that is wrong with the app.
func (a App) Validate() error {
	var problems []error
	problem := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	process := len(a.Command) > 0 || a.Image != ""
	problem(a.Name != "" && !appName.MatchString(a.Name), "%q cannot name an app; use up to 63 letters, digits, dots, dashes and underscores", a.Name)
	problem(!process && a.Run == nil, "the app has nothing to run; give it a command, an image or, in Go, a function")
	problem(process && a.Run != nil, "the app has both a function and a command or an image; keep one")
	problem(len(a.Command) > 0 && a.Command[0] == "", "the app's command begins with an empty word; name a program there")
	problem(a.Run != nil && (len(a.Env) > 0 || a.WorkDir != ""), "a function would ignore Env and WorkDir; pass it what it needs yourself")
	problem(a.Instances < 0 || a.Instances > maxInstances, "the app cannot have %d instances; use 1 to %d", a.Instances, maxInstances)
	problem(a.Grace < 0, "the app's grace is negative; use 0 for the default")
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		problem(name == "" || strings.ContainsAny(name, "=\x00"), "%q cannot name a variable; write the name and the value apart", name)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Files)) {
		problem(!filepath.IsLocal(name), "the file %q would lie outside {dir}; use a plain name, such as worker.properties", name)
	}
	if a.Ready != "" {
		parsed, err := url.Parse(strings.NewReplacer("{port}", "1", "{instance}", "1").Replace(a.Ready))
		problem(err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "",
			"%q is not a URL to wait for; write one such as http://127.0.0.1:{port}/healthz", a.Ready)
	}
	return errors.Join(problems...)
}
