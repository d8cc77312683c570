name: CI
on:
  push:
  pull_request:
  schedule:
    - cron: "0 3 * * 0"
jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, test, examples, sanitize, sm_80]
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # ThreadSanitizer needs to switch off address randomisation.
      options: --security-opt seccomp=unconfined
    timeout-minutes: 90
    env:
      CCACHE_DIR: /tmp/ccache
      # The weekly run tests every combination.
      COMBINATIONS: ${{ github.event_name == 'schedule' && 'all' || 'pairs' }}
    steps:
      # Before the checkout, which is otherwise no repository.
      - run: apt-get update && apt-get install --yes git ca-certificates ccache
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ matrix.stage }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.stage }}-
      - run: git config --global --add safe.directory "$PWD" && .ci/run ${{ matrix.stage }}
