name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        # The real node needs cgroup v1, which these runners do not have.
        script: ['.ci/run --skip node::', 'scripts/e2e release:: --skip node::']
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    steps:
    - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        persist-credentials: false
    - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
    - name: Install Rust and kpt
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        rustup default 1.95
        rustup component add clippy rustfmt
        gh release download v1.0.0-beta.56 --repo kptdev/kpt --pattern kpt_linux_amd64 --dir "$RUNNER_TEMP"
        sudo install "$RUNNER_TEMP/kpt_linux_amd64" /usr/local/bin/kpt
    # The tests of the images and of the deployers need root.
    - env:
        SCRIPT: ${{ matrix.script }}
      run: sudo --preserve-env env "PATH=$PATH" sh -c "$SCRIPT"
