name: Lowest versions

on:
  push:
    branches: [main]
  pull_request:
    paths: [pyproject.toml, .ci/lowest, .github/workflows/lowest.yml]

permissions:
  contents: read

jobs:
  lowest:
    strategy:
      fail-fast: false
      matrix:
        packages: [core, all]
    runs-on: ubuntu-latest
    # The oldest Python that we support, with the system packages that the tests need.
    container:
      image: python:3.11-bookworm
      options: --privileged
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update && apt-get install -y --no-install-recommends bubblewrap chromium
      - run: python -m pip install uv
      - run: .ci/lowest ${{ matrix.packages }}
