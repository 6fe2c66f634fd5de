name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    # Debian 12 with micromamba, which fetches nvcc and PyTorch. .ci/run installs the rest.
    container:
      image: mambaorg/micromamba:bookworm
      options: --user root --init
    steps:
      # Without git, the checkout would be an archive, and the linters list files with git.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
