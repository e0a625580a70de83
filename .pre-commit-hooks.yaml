- id: codeeraser
  name: codeeraser
  description: Block commits that add a secret.
  entry: codeeraser scan
  # So that a file name is never read as an option. Keep it last in your own `args`.
  args: [--]
  language: python
  # Not `text`, which would leave out UTF-16 files.
  types: [file]
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
