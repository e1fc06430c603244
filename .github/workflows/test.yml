name: Test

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
  linux:
    name: Every check, on Debian
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: python:3.11-bookworm
      # The tests make namespaces, and their overlays cannot have upper layers on the container's own.
      options: --privileged --init --volume /var/tmp
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the test of upgrades installs the released commit
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install micromamba, which fetches a git with reftables
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Let programs use user namespaces, and git use this checkout
        run: |
          switch=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          [ ! -e "$switch" ] || echo 0 >"$switch"
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  macos:
    name: Canaries and harnesses, on ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: scripts/install-tools
      - name: Try each way out, everyday tools and each real harness
        run: .venv/bin/pytest tests/sandbox/test_canaries.py tests/sandbox/real_mac.py
      - name: Show what Seatbelt denied
        if: failure()
        run: log show --last 30m --style compact --predicate 'sender == "Sandbox"' | tail -n 500
