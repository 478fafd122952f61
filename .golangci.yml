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
          files: ["**/internal/advice/*.go", "**/internal/child/*.go", "**/internal/janitor/*.go", "**/internal/secure/*.go", "**/internal/links/*.go", "!$test"]
          deny: &project
            - pkg: github.com/kraftchaos/kraftchaos
              desc: see the table of packages in docs/architecture.md
        kraft:
          list-mode: lax
          files: ["**/internal/kraft/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/secure
        helpers:
          list-mode: lax
          files: ["**/internal/await/*.go", "**/internal/cache/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/advice
        agent:
          list-mode: lax
          files: ["**/internal/agent/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/links
        sidecar:
          list-mode: lax
          files: ["**/docker/sidecar/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/agent
        probe:
          list-mode: lax
          files: ["**/internal/probe/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/kraft
        runtime:
          list-mode: lax
          files: ["**/internal/runtime/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/docker/sidecar
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cache
            - github.com/kraftchaos/kraftchaos/internal/child
            - github.com/kraftchaos/kraftchaos/internal/janitor
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/links
            - github.com/kraftchaos/kraftchaos/internal/runtime$
        tap:
          list-mode: lax
          files: ["**/internal/tap/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/tap
        control:
          list-mode: lax
          files: ["**/internal/control/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/cache
            - github.com/kraftchaos/kraftchaos/internal/classes
            - github.com/kraftchaos/kraftchaos/internal/janitor
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/links
            - github.com/kraftchaos/kraftchaos/internal/probe
            - github.com/kraftchaos/kraftchaos/internal/runtime
            - github.com/kraftchaos/kraftchaos/internal/tap
            - github.com/kraftchaos/kraftchaos/internal/secure
        wire:
          list-mode: lax
          files: ["**/harness/wire/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/internal/advice
        history:
          list-mode: lax
          files: ["**/harness/history/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
        check:
          list-mode: lax
          files: ["**/harness/check/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/spelling
        report:
          list-mode: lax
          files: ["**/harness/report/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
        workload:
          list-mode: lax
          files: ["**/harness/workload/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/child
        harness:
          list-mode: lax
          files: ["**/harness/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/control
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/probe
            - github.com/kraftchaos/kraftchaos/internal/remote
            - github.com/kraftchaos/kraftchaos/internal/runtime$
            - github.com/kraftchaos/kraftchaos/internal/socket
            - github.com/kraftchaos/kraftchaos/internal/secure
            - github.com/kraftchaos/kraftchaos/internal/timeline
        chaos:
          list-mode: lax
          files: ["**/chaos/*.go", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/control
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/links
            - github.com/kraftchaos/kraftchaos/internal/probe
            - github.com/kraftchaos/kraftchaos/internal/remote
            - github.com/kraftchaos/kraftchaos/internal/spelling
            - github.com/kraftchaos/kraftchaos/internal/tap
            - github.com/kraftchaos/kraftchaos/internal/timeline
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
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/bundle
        timeline:
          list-mode: lax
          files: ["**/internal/timeline/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
        spelling:
          list-mode: lax
          files: ["**/internal/spelling/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
        bundle:
          list-mode: lax
          files: ["**/internal/bundle/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
        load:
          list-mode: lax
          files: ["**/internal/load/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/bundle
            - github.com/kraftchaos/kraftchaos/internal/child
            - github.com/kraftchaos/kraftchaos/internal/control
            - github.com/kraftchaos/kraftchaos/internal/probe
            - github.com/kraftchaos/kraftchaos/internal/tap
            - github.com/kraftchaos/kraftchaos/internal/timeline
        trial:
          list-mode: lax
          files: ["**/internal/trial/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/bundle
            - github.com/kraftchaos/kraftchaos/internal/control
            - github.com/kraftchaos/kraftchaos/internal/load
            - github.com/kraftchaos/kraftchaos/internal/tap
            - github.com/kraftchaos/kraftchaos/internal/timeline
        remote:
          list-mode: lax
          files: ["**/internal/remote/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/control
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/probe
            - github.com/kraftchaos/kraftchaos/internal/socket
            - github.com/kraftchaos/kraftchaos/internal/tap
        lender:
          list-mode: lax
          files: ["**/internal/lender/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/wire
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/agent
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/control
            - github.com/kraftchaos/kraftchaos/internal/probe
            - github.com/kraftchaos/kraftchaos/internal/remote
            - github.com/kraftchaos/kraftchaos/internal/socket
            - github.com/kraftchaos/kraftchaos/internal/tap
            - github.com/kraftchaos/kraftchaos/internal/trial
            - github.com/kraftchaos/kraftchaos/internal/timeline
        script:
          list-mode: lax
          files: ["**/internal/script/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/load
            - github.com/kraftchaos/kraftchaos/internal/spelling
        program:
          list-mode: lax
          files: ["**/internal/program/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/child
            - github.com/kraftchaos/kraftchaos/internal/janitor
        play:
          list-mode: lax
          files: ["**/internal/play/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/check
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/report
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/await
            - github.com/kraftchaos/kraftchaos/internal/load
            - github.com/kraftchaos/kraftchaos/internal/program
            - github.com/kraftchaos/kraftchaos/internal/script
            - github.com/kraftchaos/kraftchaos/internal/trial
        search:
          list-mode: lax
          files: ["**/internal/search/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/chaos$
            - github.com/kraftchaos/kraftchaos/harness$
            - github.com/kraftchaos/kraftchaos/harness/history
            - github.com/kraftchaos/kraftchaos/harness/workload
            - github.com/kraftchaos/kraftchaos/internal/advice
            - github.com/kraftchaos/kraftchaos/internal/kraft
            - github.com/kraftchaos/kraftchaos/internal/play
            - github.com/kraftchaos/kraftchaos/internal/script
            - github.com/kraftchaos/kraftchaos/internal/spelling
        downstream:
          list-mode: lax
          files: ["**/suites/**", "**/fixtures/*.go", "**/examples/**"]
          deny:
            - pkg: github.com/kraftchaos/kraftchaos/internal
              desc: this code is written as a user would write it, on the public packages
          allow:
            - github.com/kraftchaos/kraftchaos/internal/driver
        driver:
          list-mode: lax
          files: ["**/internal/driver/**", "!$test"]
          deny: *project
          allow:
            - github.com/kraftchaos/kraftchaos/harness
            - github.com/kraftchaos/kraftchaos/internal/classes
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
          files: [$all, "!$test", "!**/internal/runtime/docker/**", "!**/internal/links/**"]
          deny:
            - pkg: github.com/Shopify/toxiproxy
              desc: only internal/links knows toxiproxy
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
