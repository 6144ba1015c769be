name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [CMakeLists.txt, pyproject.toml, .github/workflows/wheels.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel>=3,<4"
      - run: python -m cibuildwheel --output-dir wheelhouse
        env:
          CIBW_BUILD: cp311-* cp312-* cp313-* cp314-*
          CIBW_ARCHS: auto64
          CIBW_SKIP: "*-musllinux*" # Numba has no wheels for musl
          # WWBCORE_BACKEND makes a failed compile an error, and the tests use the extension.
          CIBW_ENVIRONMENT: WWBCORE_BACKEND=native MACOSX_DEPLOYMENT_TARGET=13.3
          CIBW_TEST_EXTRAS: sklearn,optuna
          CIBW_TEST_REQUIRES: hypothesis pytest pytest-xdist
          CIBW_TEST_SOURCES: pyproject.toml tests benchmarks
          CIBW_TEST_COMMAND: python -m pytest -n auto tests/core && wwb sweep --track four --json
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: source
          path: dist/*.tar.gz
