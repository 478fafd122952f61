version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - ginkgolinter
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usetesting
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages:
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/kraftchaos/kraftchaos/harness/matchers
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
    # The import rules of docs/architecture.md. A package may import only the project packages that it is allowed.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/internal/text/errmsg/*.go", "**/internal/runtime/child/*.go", "**/internal/runtime/janitor/*.go", "**/internal/cluster/secure/*.go", "**/internal/proxy/links/*.go", "!$test"]
          deny: &project
            - pkg: github.com/kraftchaos/kraftchaos
              desc: see the table of packages in docs/architecture.md
        kraft:
          list-mode: lax
          files: ["**/internal/cluster/kraft/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/cluster/secure
        helpers:
          list-mode: lax
          files: ["**/internal/await/*.go", "**/internal/runtime/cache/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
        agent:
          list-mode: lax
          files: ["**/internal/runtime/agent/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/proxy/links
        sidecar:
          list-mode: lax
          files: ["**/docker/sidecar/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/runtime/agent
        probe:
          list-mode: lax
          files: ["**/internal/cluster/probe/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
        runtime:
          list-mode: lax
          files: ["**/internal/runtime/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/docker/sidecar
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/runtime/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/runtime/cache
            - github.com/kraftchaos/kraftchaos/internal/runtime/child
            - github.com/kraftchaos/kraftchaos/internal/runtime/janitor
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/proxy/links
            - github.com/kraftchaos/kraftchaos/internal/runtime$
        tap:
          list-mode: lax
          files: ["**/internal/proxy/tap/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
        control:
          list-mode: lax
          files: ["**/internal/cluster/control/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/runtime/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/runtime/cache
            - github.com/kraftchaos/kraftchaos/internal/cluster/classes
            - github.com/kraftchaos/kraftchaos/internal/runtime/janitor
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/proxy/links
            - github.com/kraftchaos/kraftchaos/internal/cluster/probe
            - github.com/kraftchaos/kraftchaos/internal/runtime
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
            - github.com/kraftchaos/kraftchaos/internal/cluster/secure
        wire:
          list-mode: lax
          files: ["**/harness/wire/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
        history:
          list-mode: lax
          files: ["**/harness/history/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
        check:
          list-mode: lax
          files: ["**/harness/check/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/text/syntax
        report:
          list-mode: lax
          files: ["**/harness/report/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
        workload:
          list-mode: lax
          files: ["**/harness/workload/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/runtime/child
        harness:
          list-mode: lax
          files: ["**/harness/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cluster/control
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/cluster/probe
            - github.com/kraftchaos/kraftchaos/internal/api/apiclient
            - github.com/kraftchaos/kraftchaos/internal/runtime$
            - github.com/kraftchaos/kraftchaos/internal/api/socket
            - github.com/kraftchaos/kraftchaos/internal/cluster/secure
            - github.com/kraftchaos/kraftchaos/internal/cluster/timeline
        chaos:
          list-mode: lax
          files: ["**/chaos/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cluster/control
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/proxy/links
            - github.com/kraftchaos/kraftchaos/internal/cluster/probe
            - github.com/kraftchaos/kraftchaos/internal/api/apiclient
            - github.com/kraftchaos/kraftchaos/internal/text/syntax
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
            - github.com/kraftchaos/kraftchaos/internal/cluster/timeline
        matchers:
          list-mode: lax
          files: ["**/harness/matchers/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/session/evidence
        timeline:
          list-mode: lax
          files: ["**/internal/cluster/timeline/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
        spelling:
          list-mode: lax
          files: ["**/internal/text/syntax/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
        bundle:
          list-mode: lax
          files: ["**/internal/session/evidence/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
        load:
          list-mode: lax
          files: ["**/internal/session/load/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/session/evidence
            - github.com/kraftchaos/kraftchaos/internal/runtime/child
            - github.com/kraftchaos/kraftchaos/internal/cluster/control
            - github.com/kraftchaos/kraftchaos/internal/cluster/probe
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
            - github.com/kraftchaos/kraftchaos/internal/cluster/timeline
        trial:
          list-mode: lax
          files: ["**/internal/session/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/session/evidence
            - github.com/kraftchaos/kraftchaos/internal/cluster/control
            - github.com/kraftchaos/kraftchaos/internal/session/load
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
            - github.com/kraftchaos/kraftchaos/internal/cluster/timeline
        remote:
          list-mode: lax
          files: ["**/internal/api/apiclient/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/runtime/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cluster/control
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/cluster/probe
            - github.com/kraftchaos/kraftchaos/internal/api/socket
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
        lender:
          list-mode: lax
          files: ["**/internal/api/apiserver/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/runtime/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cluster/control
            - github.com/kraftchaos/kraftchaos/internal/cluster/probe
            - github.com/kraftchaos/kraftchaos/internal/api/apiclient
            - github.com/kraftchaos/kraftchaos/internal/api/socket
            - github.com/kraftchaos/kraftchaos/internal/proxy/tap
            - github.com/kraftchaos/kraftchaos/internal/session
            - github.com/kraftchaos/kraftchaos/internal/cluster/timeline
        script:
          list-mode: lax
          files: ["**/internal/scenario/file/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/session/load
            - github.com/kraftchaos/kraftchaos/internal/text/syntax
        program:
          list-mode: lax
          files: ["**/internal/scenario/program/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/runtime/child
            - github.com/kraftchaos/kraftchaos/internal/runtime/janitor
        play:
          list-mode: lax
          files: ["**/internal/scenario/runner/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/session/load
            - github.com/kraftchaos/kraftchaos/internal/scenario/program
            - github.com/kraftchaos/kraftchaos/internal/scenario/file
            - github.com/kraftchaos/kraftchaos/internal/session
        search:
          list-mode: lax
          files: ["**/internal/scenario/explore/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/text/errmsg
            - github.com/kraftchaos/kraftchaos/internal/cluster/kraft
            - github.com/kraftchaos/kraftchaos/internal/scenario/runner
            - github.com/kraftchaos/kraftchaos/internal/scenario/file
            - github.com/kraftchaos/kraftchaos/internal/text/syntax
        downstream:
          list-mode: lax
          files: ["**/suites/**", "**/fixtures/*.go", "**/examples/**"]
          deny:
            - pkg: github.com/kraftchaos/kraftchaos/internal
              desc: this code is written as a user would write it, on the public packages
          allow:
            - github.com/kraftchaos/kraftchaos/internal/test/driver
        driver:
          list-mode: lax
          files: ["**/internal/test/driver/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness
            - github.com/kraftchaos/kraftchaos/internal/cluster/classes
        libraries:
          list-mode: lax
          files: ["**/chaos/**", "**/harness/**"]
          deny:
            - pkg: github.com/kraftchaos/kraftchaos/internal/cli
              desc: the command builds on the library
        plain-testing:
          list-mode: lax
          files: [$all, "!$test", "!**/harness/matchers/**", "!**/suites/**", "!**/fixtures/*/**"]
          deny:
            - pkg: github.com/onsi
              desc: a user of plain testing does not compile Ginkgo or Gomega
        engines:
          list-mode: lax
          files: [$all, "!$test", "!**/internal/runtime/docker/**", "!**/internal/proxy/links/**"]
          deny:
            - pkg: github.com/Shopify/toxiproxy
              desc: only internal/proxy/links knows toxiproxy
            - pkg: github.com/moby
              desc: only internal/runtime/docker knows Docker
            - pkg: github.com/testcontainers
              desc: only internal/runtime/docker knows Docker

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kraftchaos/kraftchaos]
