# Publishes the version of a tag such as v0.2.0. docs/publishing.md says what to set up first.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: "17" }
      - uses: actions/setup-node@v4
        with: { node-version: "22" }
      - name: Check that the tag names the packages' version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - run: make test-install
      - name: Name the repository, as npm's provenance demands
        working-directory: runtime/js
        run: npm pkg set "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: make dist-python dist-js
      - uses: actions/upload-artifact@v4
        with: { name: dist, path: dist }

  pypi:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions: { id-token: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { name: dist, path: dist }
      - run: rm dist/*.tgz
      - uses: pypa/gh-action-pypi-publish@release/v1

  npm:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions: { id-token: write }
    steps:
      - uses: actions/download-artifact@v4
        with: { name: dist, path: dist }
      - uses: actions/setup-node@v4
        with: { node-version: "22" }
      - run: |
          npm config set "$(npm config get registry | cut -d: -f2-):_authToken" "$NPM_TOKEN"
          npm publish ./dist/*.tgz --provenance --access public
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}

  maven:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
          server-id: central
          server-username: CENTRAL_USERNAME
          server-password: CENTRAL_PASSWORD
      - run: make -C runtime/java publish "GROUP=$GROUP" "REPOSITORY=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        env:
          GROUP: ${{ vars.MAVEN_GROUP }}
          CENTRAL_USERNAME: ${{ secrets.CENTRAL_USERNAME }}
          CENTRAL_PASSWORD: ${{ secrets.CENTRAL_PASSWORD }}
          MAVEN_GPG_KEY: ${{ secrets.MAVEN_GPG_KEY }}
          MAVEN_GPG_PASSPHRASE: ${{ secrets.MAVEN_GPG_PASSPHRASE }}
