# Opens a pull request for each recipe whose pin is behind. To use it in your own workspace, copy
# it and set KERNEL_WHEELS. The repository must let Actions create pull requests.
name: Bump pins

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

env:
  KERNEL_WHEELS: . # what pip installs to get the tool

permissions:
  contents: read

concurrency: bump-pins

defaults:
  run:
    shell: bash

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

  bump:
    needs: check
    # The check fails if one pin is gone from its remote. Bump the other recipes anyway.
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
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$KERNEL_WHEELS"
      # No --verify: this job can write to the repository, so it runs none of the fork's code.
      - name: Bump
        id: bump
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          kernel-wheels bump --pin latest --commit --markdown -- "$RECIPE" \
            | tee "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Open a pull request
        id: open
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # A branch for each new pin, so that commits on an earlier branch are not overwritten.
          title=$(git log -1 --format=%s)
          branch="bump/$(printf %s "$RECIPE-${title##* }" | tr -c 'A-Za-z0-9._-' -)"
          if ! git ls-remote --exit-code --heads origin "refs/heads/$branch"; then
            git push origin "HEAD:refs/heads/$branch"
          fi
          if [ "$(gh pr list --head "$branch" --state all --json number --jq length)" = 0 ]; then
            gh pr create --head "$branch" --title "$title" --body-file "$RUNNER_TEMP/report.md"
          fi
