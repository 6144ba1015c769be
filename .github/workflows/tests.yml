name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Lint, types, every test and a quick pass over the benchmarks.
  full:
    runs-on: ubuntu-latest
    # Debian has the bubblewrap and chromium that .ci/run installs. The sandbox's tests make user
    # namespaces, which an unprivileged container forbids.
    container:
      image: python:3.11-bookworm
      options: --privileged
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # The library and the sweeps, with each platform's own compiler.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install ".[test]"
        env:
          WWBCORE_BACKEND: native # a failed compile is an error, not a pure wheel
      - run: python -m pytest -n auto tests/core
      - run: wwb sweep --preset paper
