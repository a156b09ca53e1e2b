# Written by `kernel-wheels workflows`. You can edit it.
# Opens a pull request for each pin that is behind. The repository must let Actions create them.
name: Bump pins

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

env:
  KERNEL_WHEELS: @TOOL@ # what pip installs to get the tool
  BUMP_OPTIONS: --read-build # add --verify if the runner is large enough to compile your forks

permissions:
  contents: read

concurrency: bump-pins

defaults:
  run:
    shell: bash
    working-directory: @WORKSPACE@

jobs:
  check:
    runs-on: ubuntu-latest
    outputs:
      behind: ${{ steps.check.outputs.behind }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$KERNEL_WHEELS"
      - name: Check the pins
        id: check
        run: |
          status=0
          kernel-wheels bump --check --json > "$RUNNER_TEMP/pins.json" || status=$?
          cat "$RUNNER_TEMP/pins.json"
          behind=$(jq -c '[.recipes[] | select(.status == "behind") | .name]' "$RUNNER_TEMP/pins.json")
          echo "behind=$behind" >> "$GITHUB_OUTPUT"
          exit "$status"

  # This job runs the fork's build script, so it has no token that can write.
  bump:
    needs: check
    # The check fails if one pin is gone from its remote. Bump the other recipes anyway.
    if: ${{ !cancelled() && startsWith(needs.check.outputs.behind, '["') }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        recipe: ${{ fromJSON(needs.check.outputs.behind) }}
    env:
      RECIPE: ${{ matrix.recipe }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$KERNEL_WHEELS"
      - name: Bump
        id: bump
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          mkdir -p "$RUNNER_TEMP/bump"
          read -ra options <<< "$BUMP_OPTIONS"
          kernel-wheels bump --pin latest --commit --markdown "${options[@]}" -- "$RECIPE" \
            | tee "$RUNNER_TEMP/bump/report.md" >> "$GITHUB_STEP_SUMMARY"
          git bundle create "$RUNNER_TEMP/bump/commit.bundle" HEAD~..HEAD
      - uses: actions/upload-artifact@v7
        with:
          name: bump-${{ strategy.job-index }}
          path: ${{ runner.temp }}/bump

  # This job can write, so it runs nothing of the fork and never checks the new commit out.
  open:
    needs: [check, bump]
    if: ${{ !cancelled() && startsWith(needs.check.outputs.behind, '["') }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        recipe: ${{ fromJSON(needs.check.outputs.behind) }}
    env:
      RECIPE: ${{ matrix.recipe }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v8
        with:
          pattern: bump-${{ strategy.job-index }} # unlike a name, a pattern may match nothing
          merge-multiple: true
          path: ${{ runner.temp }}/bump
      - name: Open a pull request
        id: open
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ ! -f "$RUNNER_TEMP/bump/commit.bundle" ]; then
            echo "The bump stopped, so there is no pull request. Its job has the report."
            exit 0
          fi
          git fetch --no-recurse-submodules "$RUNNER_TEMP/bump/commit.bundle" HEAD
          others=(":(exclude,literal)kernels/${RECIPE%%:*}" ":(exclude,literal)patches/${RECIPE%%:*}")
          if [ "$(git rev-parse FETCH_HEAD^@)" != "$(git rev-parse HEAD)" ] \
            || ! git diff --quiet HEAD FETCH_HEAD -- :/ "${others[@]}"; then
            echo "The commit changes more than the recipe and its patches." >&2
            exit 1
          fi
          # A branch for each new pin, so that commits on an earlier branch are not overwritten.
          title=$(git log -1 --format=%s FETCH_HEAD)
          branch="bump/$(printf %s "$RECIPE-${title##* }" | tr -c 'A-Za-z0-9._-' -)"
          if ! git ls-remote --exit-code --heads origin "refs/heads/$branch"; then
            git push origin "FETCH_HEAD:refs/heads/$branch"
          fi
          if [ "$(gh pr list --head "$branch" --state all --json number --jq length)" = 0 ]; then
            gh pr create --head "$branch" --title "$title" --body-file "$RUNNER_TEMP/bump/report.md"
          fi
