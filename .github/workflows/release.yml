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
          # The container has an older C library than the runner, so the programs run on older systems too.
          - { runner: ubuntu-24.04, container: "rust:1-bookworm", target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, container: "rust:1-bookworm", target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          # This one is cross-compiled, and tried under Rosetta.
          - { runner: macos-15, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
          cargo +stable build --locked --release --target "$TARGET"

      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$("target/$TARGET/release/git-improve" --version)" = "git-improve ${GITHUB_REF_NAME#v}"

      - name: Check that cargo-binstall will look for the archives here
        if: github.ref_type == 'tag'
        run: grep -Fx "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml

      - name: Try it, and pack it
        run: .ci/archive "target/$TARGET/release" "$TARGET" dist

      - uses: actions/upload-artifact@v6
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
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum git-improve-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes git-improve-* SHA256SUMS
