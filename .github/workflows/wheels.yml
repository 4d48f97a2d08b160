# Builds the wheels and the source archive of a tagged release, and tries each wheel.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # A wheel holds the code of the crates that it links, so it must carry their licences.
  notices:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: |
          cargo install cargo-bundle-licenses --version '^5' --locked
          cargo bundle-licenses --features python --format yaml --output THIRD-PARTY-LICENSES.yml
      - uses: actions/upload-artifact@v7
        with:
          name: notices
          path: THIRD-PARTY-LICENSES.yml

  wheel:
    needs: notices
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/download-artifact@v8
        with:
          name: notices
          path: python/rkaf
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: auto
      - shell: bash
        run: |
          python -m pip install "$(echo dist/*.whl)[test]"
          python -m pip show --files rkaf | grep THIRD-PARTY-LICENSES
          python -m pytest tests/test_{cross_validation,format,known_values,saving}.py
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist
