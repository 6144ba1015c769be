name: Benchmarks

on:
  pull_request:
    paths:
      - "cpp/**"
      - "src/**"
      - "python/**"
      - "benchmarks/**"
      - CMakeLists.txt
      - pyproject.toml
      - asv.conf.json
      - .github/workflows/benchmarks.yml

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      FACTOR: "1.25" # shared runners are too noisy for asv's default of 1.1
    steps:
      # HEAD is the pull request merged into its base, so the two differ by that change alone.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install asv virtualenv
      - run: asv machine --yes
      - name: Compare with the base
        run: asv continuous --factor "$FACTOR" --split --show-stderr "$BASE" HEAD
      - name: Show the comparison
        if: ${{ !cancelled() }}
        run: asv compare --factor "$FACTOR" --split --only-changed "$BASE" HEAD >> "$GITHUB_STEP_SUMMARY"
