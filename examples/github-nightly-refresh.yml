# Copy to .github/workflows/. It needs:
#   - a self-hosted runner labelled `codeeraser`, with `codeeraser` (and its ml extra) and `ollama`
#     on PATH, and a folder /var/lib/codeeraser that only its user can read. Let no other workflow
#     use that runner;
#   - the secret CODEERASER_KEY (`openssl rand -hex 32`), and the variables CODEERASER_MODEL and
#     OLLAMA_HOST, such as http://ollama.internal:11434;
#   - "Allow GitHub Actions to create and approve pull requests" in the repository's settings.
# The log names the files that hold secrets, so run it in a private repository.
name: Nightly refresh

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: codeeraser-refresh
  cancel-in-progress: false

jobs:
  refresh:
    runs-on: [self-hosted, codeeraser]
    timeout-minutes: 420
    permissions:
      contents: read
    outputs:
      code: ${{ steps.refresh.outputs.code }}
    steps:
      - uses: actions/checkout@v7
        with:
          # A deleted secret is found only in the history.
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      # The state holds the adapters, so it stays on the runner. A cache can be restored by any
      # pull request's workflow and expires, and whoever reads the repository can get an artifact.
      - name: Refresh
        id: refresh
        env:
          CODEERASER_KEY: ${{ secrets.CODEERASER_KEY }}
          MODEL: ${{ vars.CODEERASER_MODEL }}
          STATE: /var/lib/codeeraser/state
          OLLAMA_HOST: ${{ vars.OLLAMA_HOST }}
          DEPLOY: ollama create "$CODEERASER_SERVED_MODEL" --file "$CODEERASER_EXPORT/Modelfile"
        run: |
          code=0
          codeeraser refresh --model "$MODEL" --state "$STATE" --time-budget 5h --share \
            --to ollama --deploy "$DEPLOY" --endpoint "$OLLAMA_HOST" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          case $code in
            0) ;;
            1) echo "::error::A secret is not erased, or the server gives one out. See the log." ;;
            *) echo "::error::The refresh could not run, read everything or check the server." ;;
          esac
          exit "$code"
      # After exit code 1 too: that is when teammates most need the verdicts.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && contains(fromJSON('["0", "1"]'), steps.refresh.outputs.code) }}
        with:
          name: verdicts
          path: .codeeraser-verdicts.jsonl
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 1

  # A job of its own, so that the token that can write never meets the key or the model.
  share:
    needs: refresh
    if: ${{ !cancelled() && contains(fromJSON('["0", "1"]'), needs.refresh.outputs.code) }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: verdicts
      - name: Propose the verdicts
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: codeeraser-verdicts
        run: |
          git add .codeeraser-verdicts.jsonl
          open=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if git diff --cached --quiet; then
            # One from an earlier night may say `erased` of what has since been rolled back.
            if [ -n "$open" ]; then gh pr close "$open"; fi
            exit 0
          fi
          git switch --create "$BRANCH"
          git -c user.name=codeeraser -c user.email=noreply@github.com \
            commit --message "Update the shared verdicts"
          git push --force origin "$BRANCH"
          if [ -z "$open" ]; then gh pr create --head "$BRANCH" --fill; fi
