//go:build unix

package janitor

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
)

// Each script succeeds once nothing is left.
const (
	removeFolder = `rm -rf -- "$JANITOR_DIR"`
	killGroup    = `kill -KILL "-$JANITOR_PID" || true`
	// ps lists the newest first, so the JVMs go before the sidecar whose namespaces they share.
	// The user's own containers are only disconnected.
	removeContainers = `
cli() { "$JANITOR_CLI" "$@"; }
list() { cli "$@" --quiet --filter "label=$JANITOR_LABEL"; }
containers=$(list ps --all) && volumes=$(list volume ls) && networks=$(list network ls) || return
for id in $containers; do cli rm --force --volumes "$id"; done
for id in $volumes; do cli volume rm "$id"; done
for id in $networks; do
	for attached in $(cli ps --quiet --filter "network=$id"); do cli network disconnect --force "$id" "$attached"; done
	cli network rm "$id"
done
[ -z "$containers$volumes$networks" ]`
)

// shell repeats a script for up to a minute after its input ends. It wants five successes in
// a row, because what the owner asked for just before it died may still appear.
func shell(ctx context.Context, script string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", "-c", `
clean() { `+script+`
}
PATH=$PATH:/usr/bin:/bin
read -r _
sleep 60 && kill -KILL -$$ &
successes=0
while [ $successes -lt 5 ]; do
	if clean; then successes=$((successes + 1)); else successes=0; fi
	sleep 0.2 || sleep 1
done
kill -KILL -$$`, "kraftchaos-janitor")
	// Its own session keeps Ctrl-C, and signals to the owner's process group, away from it.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

func exists(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
