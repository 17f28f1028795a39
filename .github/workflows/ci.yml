name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    name: ${{ matrix.steps }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      # Every step of .ci/run. Each group gets a runner, and so a disk, of its own.
      matrix:
        steps: [test lint, asan tsan, packages, torch]
    container:
      image: debian:12
      # The sanitizers need ptrace, and ThreadSanitizer has to turn address randomisation off.
      options: --init --shm-size 2g --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    steps:
      - name: Install git, so that the checkout is a repository
        run: |
          apt-get update
          apt-get install -y --no-install-recommends git ca-certificates
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run ${{ matrix.steps }}
