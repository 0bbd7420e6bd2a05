# Copy to .github/workflows/git-improve.yml, and set the repository variables GIT_IMPROVE_REPOSITORY (a git URL of
# git-improve) and GIT_IMPROVE_COMMIT (the commit of it that you trust).
#
# It runs after a merge, on the default branch. Pull request heads are fetched as data, and never checked out or run.
name: git-improve

on:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: git-improve

jobs:
  capture:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # to push refs/improve/log
      issues: read
      pull-requests: read
    steps:
      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/git-improve
          key: git-improve-${{ vars.GIT_IMPROVE_COMMIT }}

      # Before the checkout, so that no file of the repository can affect the build.
      - name: Install git-improve
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          SOURCE: ${{ vars.GIT_IMPROVE_REPOSITORY }}
          COMMIT: ${{ vars.GIT_IMPROVE_COMMIT }}
        run: cargo install --locked --git "$SOURCE" --rev "$COMMIT" git-improve

      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Capture and share
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git improve sync
          git improve fetch
          git improve capture
          git improve sync
