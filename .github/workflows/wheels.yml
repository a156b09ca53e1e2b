# Written by `kernel-wheels workflows`. You can edit it.
# Builds, audits and smoke-tests the wheels that a change touches; a tag publishes them all. List
# your own runners' tags, such as "sm_90 sm_100", in the repository variable RUNNERS. A GPU
# runner's python3 needs torch.
name: Wheels

on:
  pull_request:
  push:
    branches: ["main"] # other branches and tags can read only this one's caches
    tags: ["v*"]
  workflow_dispatch:

env:
  KERNEL_WHEELS: "." # what pip installs to get the tool

permissions:
  contents: read

defaults:
  run:
    shell: bash
    working-directory: "."

jobs:
  matrix:
    runs-on: ubuntu-latest
    outputs:
      builds: ${{ steps.matrix.outputs.builds }}
      smokes: ${{ steps.matrix.outputs.smokes }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$KERNEL_WHEELS"
      - id: matrix
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          # A pull request from a forked repository never runs on your own runners.
          RUNNERS: ${{ !github.event.pull_request.head.repo.fork && vars.RUNNERS || '' }}
        run: kernel-wheels matrix --github --runners="$RUNNERS" ${BASE:+"--changed-since=$BASE"} >> "$GITHUB_OUTPUT"

  build:
    name: build ${{ matrix.job.name }}
    needs: matrix
    if: needs.matrix.outputs.builds != '[]'
    runs-on: ${{ matrix.job.runner }}
    strategy:
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.matrix.outputs.builds) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$KERNEL_WHEELS"
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: ${{ runner.temp }}/sccache
          # A saved cache never changes, so each run has its own key, and starts from the newest.
          key: sccache/${{ matrix.job.name }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: sccache/${{ matrix.job.name }}/
      - name: Build
        id: build
        env:
          SCCACHE_DIR: ${{ runner.temp }}/sccache
          SCCACHE_CACHE_SIZE: 1G # a repository has 10 GB for all its caches
          RECIPE: ${{ matrix.job.recipe }}
          ARGUMENTS: ${{ join(matrix.job.arguments, ' ') }}
        run: |
          read -ra arguments <<< "$ARGUMENTS"
          mkdir -p "$RUNNER_TEMP/wheel"
          kernel-wheels build "${arguments[@]}" --out "$RUNNER_TEMP/wheel" --json -- "$RECIPE" \
            > "$RUNNER_TEMP/wheel/build.json"
      - if: ${{ !cancelled() }} # also after a failure, for the units that did compile
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/sccache
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Audit
        id: audit
        run: kernel-wheels audit "$RUNNER_TEMP"/wheel/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.job.name }}
          path: ${{ runner.temp }}/wheel
          if-no-files-found: error
          compression-level: 0

  smoke:
    name: smoke ${{ matrix.job.name }}
    needs: [matrix, build]
    if: needs.matrix.outputs.smokes != '[]'
    runs-on: ${{ matrix.job.runner }}
    strategy:
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.matrix.outputs.smokes) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: matrix.job.arch == 'cpu'
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: matrix.job.arch == 'cpu'
        run: pip install torch numpy
      - run: python3 -m pip install --no-deps --target "$RUNNER_TEMP/tool" "$KERNEL_WHEELS"
      - uses: actions/download-artifact@v8
        with:
          name: wheel-${{ matrix.job.build }}
          path: ${{ runner.temp }}/wheel
      - name: Smoke
        id: smoke
        env:
          ARCH: ${{ matrix.job.arch }}
          PYTHONPATH: ${{ runner.temp }}/tool
        run: |
          mkdir -p "$RUNNER_TEMP/report"
          python3 -m build_tools smoke "$RUNNER_TEMP"/wheel/*.whl --arch="$ARCH" --json \
            --junit "$RUNNER_TEMP/report/junit.xml" > "$RUNNER_TEMP/report/smoke.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: smoke-${{ matrix.job.name }}
          path: ${{ runner.temp }}/report

  publish:
    needs: [build, smoke]
    # With no runner for any arch, smoke is skipped, and the index says "not run".
    if: ${{ !cancelled() && !failure() && needs.build.result == 'success' && github.ref_type == 'tag' }}
    runs-on: ubuntu-latest
    concurrency: publish-index
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$KERNEL_WHEELS"
      - uses: actions/download-artifact@v8
        with:
          path: ${{ runner.temp }}/artifacts
      - name: Add to the index on the gh-pages branch
        id: publish
        run: |
          site="$RUNNER_TEMP/site"
          if [ -n "$(git ls-remote --heads origin refs/heads/gh-pages)" ]; then
            git fetch --depth=1 origin refs/heads/gh-pages
            git worktree add --detach "$site" FETCH_HEAD
          else
            git worktree add --detach "$site"
            git -C "$site" switch --orphan new-index
          fi
          kernel-wheels index "$RUNNER_TEMP/artifacts" --out "$site/wheels"
          cd "$site"
          touch .nojekyll
          git add --all --force
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --allow-empty -m "Publish $GITHUB_REF_NAME"
          git push origin HEAD:refs/heads/gh-pages
