name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    # mingw-w64 and Wine come from Debian's archive.
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Build and test the files
        run: .ci/run release
      - name: Check that the tag names their version
        run: |
          test -e "dist/vkattn-${GITHUB_REF_NAME#v}.tar.gz" || {
            echo "::error::$GITHUB_REF_NAME is not the version in include/vkattn/attention.h"
            exit 1
          }
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  # Apart from the build, so that nothing fetched runs with the right to write.
  attach:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: sha256sum --check --strict SHA256SUMS
      - name: Attach the files to the tag's release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          if gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1; then
            gh release upload "$GITHUB_REF_NAME" ./*
          else
            gh release create "$GITHUB_REF_NAME" ./* --verify-tag --generate-notes \
              --title "vkattn ${GITHUB_REF_NAME#v}"
          fi
