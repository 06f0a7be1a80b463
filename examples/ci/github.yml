# Copy to .github/workflows/trust.yml. Replace OWNER and COMMIT with where you get pytest-trust, and name
# your model and data. In a public repository, also set the secret TRUST_PASSPHRASE to a long random text.
# Then start it once by hand on the tag of your last release, with "new baseline" ticked.
name: Trust

on:
  push:
    branches: [main]
  pull_request:
  release:
    types: [released]
  workflow_dispatch:
    inputs:
      new-baseline:
        description: "New baseline: compare with nothing (on a release's tag, at first or for new data)"
        type: boolean

permissions:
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
      - name: Fetch the report of the last release that has one
        if: ${{ !inputs.new-baseline }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=$(gh api 'repos/{owner}/{repo}/releases?per_page=100' \
            --jq='map(select(any(.assets[]; .name == "trust-baseline.tar.gz")))[0].tag_name // empty')
          if [ -z "$tag" ]; then
            echo "::error::No baseline. Start this workflow by hand on a release's tag, with 'new baseline' ticked."
            exit 1
          fi
          gh release download "$tag" --pattern=trust-baseline.tar.gz
          mkdir baseline
          tar -xzf trust-baseline.tar.gz -C baseline

      # Writes the step summary, and uploads JUnit and the cards as trust-report. In a private repository it
      # also keeps the answer store.
      - uses: OWNER/pytest-trust@COMMIT
        with:
          model: checkpoints/latest
          data: trust-data
          baseline: ${{ !inputs.new-baseline && 'baseline' || '' }}
          passphrase: ${{ secrets.TRUST_PASSPHRASE }}

  # Only a release moves the baseline. If every green run did, small losses would add up unseen.
  baseline:
    needs: trust
    if: github.event_name == 'release' || (inputs.new-baseline && github.ref_type == 'tag')
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: trust-report
          path: report
      - name: Attach the report to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          tar -czf trust-baseline.tar.gz -C report .
          gh release upload "$GITHUB_REF_NAME" trust-baseline.tar.gz --clobber
