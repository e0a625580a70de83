name: codeeraser scan
description: Find the secrets in a repository, and fail on those that its baseline does not allow.

inputs:
  path:
    description: The file or folder to scan.
    default: .
  history:
    description: "true also scans git's history, which needs a checkout with `fetch-depth: 0`."
    default: "false"

outputs:
  sarif:
    description: The file with the findings, for code scanning. It holds no secret.
    value: ${{ steps.scan.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false
    # With -I, no module in the scanned repository can stand in for venv or pip.
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/codeeraser"
        "$RUNNER_TEMP/codeeraser/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
    # Fails on a finding (1), and on a scan that could not finish (2).
    - id: scan
      shell: bash
      env:
        SCANNED: ${{ inputs.path }}
        HISTORY: ${{ inputs.history == 'true' && '--history' || '' }}
      run: |
        PATH="$RUNNER_TEMP/codeeraser/bin:$PATH"
        sarif="$RUNNER_TEMP/codeeraser.sarif"
        code=0
        codeeraser scan --format sarif ${HISTORY:+"$HISTORY"} -- "$SCANNED" > "$sarif" || code=$?
        if [ -s "$sarif" ]; then echo "sarif=$sarif" >> "$GITHUB_OUTPUT"; fi
        # Once more, for the log.
        if [ "$code" = 1 ]; then codeeraser scan ${HISTORY:+"$HISTORY"} -- "$SCANNED" || true; fi
        exit "$code"
