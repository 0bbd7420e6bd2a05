# Pushing a tag such as v0.1.0 builds an archive for each platform, and drafts a release with them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch: # builds the archives, and releases nothing

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest images, so that the programs run with an older C library too.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable build --locked --release --target "$TARGET"

      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$("target/$TARGET/release/git-improve" --version)" = "git-improve ${GITHUB_REF_NAME#v}"

      - name: Try it, and pack it
        run: .ci/archive "target/$TARGET/release" "$TARGET" dist

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum git-improve-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes git-improve-* SHA256SUMS
