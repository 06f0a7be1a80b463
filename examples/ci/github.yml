# Copy to .github/workflows/trust.yml. Replace OWNER and COMMIT with where you get pytest-trust, and name
# your model and data. Then start it once by hand on the main branch, with "new baseline" ticked.
name: Trust

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      new-baseline:
        description: "New baseline: compare with nothing (the first run, or after the data has changed)"
        type: boolean

permissions:
  actions: read
  contents: read

jobs:
  trust:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: .github/workflows/trust.yml

      # A missing baseline stops the job: going on without it could let a worse model through.
      - name: Fetch the report of the last green run on the main branch
        if: ${{ !inputs.new-baseline }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow=trust.yml --branch=main --status=success --json=databaseId,event \
            --jq='map(select(.event != "pull_request"))[0].databaseId // empty')
          if [ -z "$run" ] || ! gh run download "$run" --name=trust-report --dir=baseline; then
            echo "::error::No baseline. Start this workflow by hand on main, with 'new baseline' ticked."
            exit 1
          fi

      # Writes the step summary, and uploads JUnit and the cards as trust-report. In a private repository it
      # also keeps the answer store.
      - uses: OWNER/pytest-trust@COMMIT
        with:
          model: checkpoints/latest
          data: trust-data
          baseline: ${{ !inputs.new-baseline && 'baseline' || '' }}
