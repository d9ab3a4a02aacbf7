# Every check is in .ci/run, so that it is the same here and on your own machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest # it has GCC and Clang
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # one check installs from this clone by its git URL
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run
