name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - run: |
        rustup default 1.95
        cargo build --release --locked
        target/release/stskit render functions/fix-update-strategy/examples/on-delete/db.yaml | grep 'rollingUpdate: null'
        cp LICENSE target/release
        tar -czf "stskit-$GITHUB_REF_NAME-$(rustc --print host-tuple).tar.gz" -C target/release stskit LICENSE
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.runner }}
        path: stskit-*.tar.gz

  image:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - run: |
        docker build --tag "stskit:$GITHUB_REF_NAME" .
        docker run --rm --network none "stskit:$GITHUB_REF_NAME" --version
        docker save "stskit:$GITHUB_REF_NAME" | gzip > "stskit-$GITHUB_REF_NAME-image.tar.gz"
    - uses: actions/upload-artifact@v4
      with:
        name: image
        path: stskit-*.tar.gz

  publish:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
    - uses: actions/download-artifact@v4
      with:
        merge-multiple: true
    - env:
        GH_TOKEN: ${{ github.token }}
      run: |
        sha256sum stskit-*.tar.gz > SHA256SUMS
        gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes stskit-*.tar.gz SHA256SUMS
