name: pytest-trust
description: Gate a vision or vision-language model. The verdict goes into the job's summary.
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
    description: An earlier report, or its folder, encrypted or not. If it is named and missing, the run fails.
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
  passphrase:
    description: A secret that encrypts the upload and opens an encrypted baseline. Without one, a public repository uploads nothing.
    default: ""
  public-replies:
    description: Whether a public repository may show replies and rows in its log, its summary and an unencrypted upload.
    default: "false"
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

    # A step of its own, so that the model's code does not get the passphrase.
    - name: Decrypt the baseline
      id: decrypt
      if: inputs.baseline != ''
      shell: bash
      env:
        ENCRYPTED: ${{ inputs.baseline }}/trust-report.tar.gpg
        PASSPHRASE: ${{ inputs.passphrase }}
      run: |
        [ -f "$ENCRYPTED" ] || exit 0
        if [ -z "$PASSPHRASE" ]; then
          echo "::error::The baseline is encrypted, and there is no passphrase. A fork's pull request gets no secrets."
          exit 1
        fi
        folder=$(mktemp -d "$RUNNER_TEMP/trust-baseline-XXXXXX")
        gpg --batch --quiet --no-autostart --no-symkey-cache --passphrase-fd 3 --decrypt "$ENCRYPTED" 3<<< "$PASSPHRASE" |
          (cd "$folder" && tar -xf -)
        echo "folder=$folder" >> "$GITHUB_OUTPUT"

    - name: Run the gates
      id: gates
      shell: bash
      # Inputs reach the script as variables, so that none of them is read as code.
      env:
        MODEL: ${{ inputs.model }}
        DATA: ${{ inputs.data }}
        BASELINE: ${{ steps.decrypt.outputs.folder || inputs.baseline }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
        FIGURES_ONLY: ${{ !github.event.repository.private && inputs.public-replies != 'true' }}
      run: |
        options=(--trust-model="$MODEL" --trust-out="$OUT" --junitxml="$OUT/junit.xml")
        options+=(--trust-cache="$RUNNER_TEMP/trust-answers" --strict-markers)
        if [ -n "$DATA" ]; then options+=(--trust-data="$DATA"); fi
        if [ -n "$BASELINE" ]; then options+=(--trust-baseline="$BASELINE"); fi
        touch "$RUNNER_TEMP/trust-started"
        # Encoded pictures are too large for the repository's cache.
        trap 'rm -f "$RUNNER_TEMP"/trust-answers/features-*' EXIT
        if [ "${FIGURES_ONLY:-}" = true ]; then
          echo "This repository is public, so pytest's output goes to $OUT/pytest.log."
          echo "To read it, give the action a passphrase. For data that anybody may see, set public-replies: true."
          mkdir -p "$OUT"
          exec > "$OUT/pytest.log" 2>&1
          unset GITHUB_STEP_SUMMARY
        fi
        PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} $ARGS" python -m pytest "${options[@]}"

    - name: Read the verdict
      id: result
      if: always() && steps.gates.outcome != 'skipped'
      shell: bash
      env:
        REPORT: ${{ inputs.out }}/report.json
        FIGURES_ONLY: ${{ !github.event.repository.private && inputs.public-replies != 'true' }}
      run: |
        # A report that an earlier run left there says nothing about this one.
        [ "$REPORT" -nt "$RUNNER_TEMP/trust-started" ] || exit 0
        python - "$REPORT" >> "$GITHUB_OUTPUT" <<'PYTHON'
        import json, os, sys
        with open(sys.argv[1], encoding="utf-8") as file:
            report = json.load(file)
        score = None if report.get("partial_score") else report["trust_score"]
        print("verdict=" + report["verdict"])
        print("trust-score=" + ("" if score is None else f"{score:.1f}"))
        if os.environ.get("FIGURES_ONLY") == "true":
            from pytest_trust.report.files import load_report
            from pytest_trust.report.messages import figures_only

            text = figures_only(load_report(sys.argv[1]))
            print(text, file=sys.stderr)
            with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
                print("\n" + "".join(f"    {line}\n" for line in text.splitlines()), file=summary)
        PYTHON

    - name: Keep the answer store
      # Also after a failure or a timeout, so that the next run resumes.
      if: always() && steps.restore.outcome != 'skipped' && steps.gates.outcome != 'skipped'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/trust-answers
        key: ${{ inputs.cache }}--${{ github.run_id }}-${{ github.run_attempt }}

    - name: Encrypt the report
      id: encrypt
      if: always() && inputs.artifact != '' && inputs.passphrase != '' && steps.gates.outcome != 'skipped'
      shell: bash
      env:
        OUT: ${{ inputs.out }}
        PASSPHRASE: ${{ inputs.passphrase }}
      run: |
        [ -d "$OUT" ] || exit 0
        file=$RUNNER_TEMP/trust-report.tar.gpg
        tar -cf - -C "$OUT" . | gpg --batch --yes --quiet --no-autostart --no-symkey-cache --passphrase-fd 3 \
          --symmetric --cipher-algo AES256 --s2k-count 65011712 --output "$file" 3<<< "$PASSPHRASE"
        echo "file=$file" >> "$GITHUB_OUTPUT"

    - name: Upload the encrypted report
      if: always() && steps.encrypt.outcome == 'success' && steps.encrypt.outputs.file != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.encrypt.outputs.file }}
        overwrite: true

    # Anyone signed in can download a public repository's artifacts.
    - name: Upload the report, the cards and JUnit
      if: >-
        always() && inputs.artifact != '' && inputs.passphrase == '' && steps.result.outputs.verdict != ''
        && (github.event.repository.private || inputs.public-replies == 'true')
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        overwrite: true
