name: CI
on: [push, pull_request]
jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # ThreadSanitizer needs to switch off address randomisation.
      options: --security-opt seccomp=unconfined
    timeout-minutes: 90
    steps:
      # Before the checkout, which is otherwise no repository.
      - run: apt-get update && apt-get install --yes git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && .ci/run
