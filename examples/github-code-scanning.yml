# Copy to .github/workflows/, and put where you keep codeeraser in place of OWNER and TAG.
name: Secrets

on:
  push:
  pull_request:

permissions:
  # The upload needs it in a private repository.
  actions: read
  contents: read
  security-events: write

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/codeeraser@TAG
        id: scan
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && steps.scan.outputs.sarif }}
        with:
          sarif_file: ${{ steps.scan.outputs.sarif }}
