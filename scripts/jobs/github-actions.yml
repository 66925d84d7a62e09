# The nightly job on a self-hosted runner with a GPU. Copy it to .github/workflows/nightly.yml.
name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: nightly
jobs:
  sweep:
    runs-on: [self-hosted, linux]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
      # The checkout is cleaned before each job, so the store and the environment live outside it.
      # `exec` lets a cancelled job's signal reach the sweep, which then stores its rows.
      - name: Sweep and compare
        run: |
          export SWEEP_VENV="$HOME/cudnn-sweep/venv"
          exec scripts/nightly --reports reports "results=$HOME/cudnn-sweep/results" 'cudnn=[wheel,latest]'
      - name: Show the summary
        if: always()
        run: cat reports/*/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: reports-${{ github.run_attempt }}
          path: reports
