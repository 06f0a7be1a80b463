name: pytest-trust
description: Gate a vision or vision-language model. The card goes into the job's summary.
branding:
  icon: check-circle
  color: blue

inputs:
  model:
    description: The model, in any form that --trust-model takes.
    required: true
  data:
    description: A data folder. Without it the starter set is used.
    default: ""
  baseline:
    description: An earlier report, or its folder. If it is named and missing, the run fails.
    default: ""
  args:
    description: More options for pytest, quoted as in a shell. Nothing in them is expanded.
    default: ""
  out:
    description: The folder for the report, the cards and junit.xml.
    default: trust-report
  artifact:
    description: The name under which that folder is uploaded. Empty for no upload.
    default: trust-report
  cache:
    description: A name under which the answer store is kept between runs. Empty not to keep it.
    default: trust-answers
  public-cache:
    description: Whether to keep it in a public repository too, where a fork's pull request can read the replies.
    default: "false"
  install:
    description: Whether to pip-install pytest-trust, at the action's own version, into the Python on PATH.
    default: "true"

outputs:
  verdict:
    description: pass, fail, inconclusive or error. Empty if the run left no report.
    value: ${{ steps.result.outputs.verdict }}
  trust-score:
    description: The Trust Score. Empty if there is none, or if some of its gates were left out.
    value: ${{ steps.result.outputs.trust-score }}

runs:
  using: composite
  steps:
    - name: Install pytest-trust
      if: inputs.install == 'true'
      shell: bash
      run: python -m pip install "$GITHUB_ACTION_PATH"

    # The store holds replies unmasked, and anyone who can open a pull request can restore a cache.
    - name: Restore the answer store
      id: restore
      if: inputs.cache != '' && (github.event.repository.private || inputs.public-cache == 'true')
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/trust-answers
        key: ${{ inputs.cache }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.cache }}--

    - name: Run the gates
      id: gates
      shell: bash
      # Inputs reach the script as variables, so that none of them is read as code.
      env:
        MODEL: ${{ inputs.model }}
        DATA: ${{ inputs.data }}
        BASELINE: ${{ inputs.baseline }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      run: |
        options=(--trust-model="$MODEL" --trust-out="$OUT" --junitxml="$OUT/junit.xml")
        options+=(--trust-cache="$RUNNER_TEMP/trust-answers" --strict-markers)
        if [ -n "$DATA" ]; then options+=(--trust-data="$DATA"); fi
        if [ -n "$BASELINE" ]; then options+=(--trust-baseline="$BASELINE"); fi
        touch "$RUNNER_TEMP/trust-started"
        # Encoded pictures are too large for the repository's cache, and show what is in the pictures.
        trap 'rm -f "$RUNNER_TEMP"/trust-answers/features-*' EXIT
        PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} $ARGS" python -m pytest "${options[@]}"

    - name: Read the verdict
      id: result
      if: always() && steps.gates.outcome != 'skipped'
      shell: bash
      env:
        REPORT: ${{ inputs.out }}/report.json
      run: |
        # A report that an earlier run left there says nothing about this one.
        [ "$REPORT" -nt "$RUNNER_TEMP/trust-started" ] || exit 0
        python - "$REPORT" >> "$GITHUB_OUTPUT" <<'PYTHON'
        import json, sys
        with open(sys.argv[1], encoding="utf-8") as file:
            report = json.load(file)
        score = None if report.get("partial_score") else report["trust_score"]
        print("verdict=" + report["verdict"])
        print("trust-score=" + ("" if score is None else f"{score:.1f}"))
        PYTHON

    - name: Keep the answer store
      # Also after a failure or a timeout, so that the next run resumes.
      if: always() && steps.restore.outcome != 'skipped' && steps.gates.outcome != 'skipped'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/trust-answers
        key: ${{ inputs.cache }}--${{ github.run_id }}-${{ github.run_attempt }}

    - name: Upload the report, the cards and JUnit
      if: always() && inputs.artifact != '' && steps.result.outputs.verdict != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        overwrite: true
