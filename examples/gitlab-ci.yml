# Add to .gitlab-ci.yml. `secrets` runs on each push, and `refresh` from a pipeline schedule.
# They need:
#   - the variable SOURCE, such as git+https://HOST/OWNER/codeeraser@TAG;
#   - a protected shell runner tagged `codeeraser`, with `codeeraser` (and its ml extra) and `ollama`
#     on PATH, and a folder /var/lib/codeeraser that only its user can read;
#   - the protected variables CODEERASER_KEY (masked), CODEERASER_MODEL and OLLAMA_HOST, such as
#     http://ollama.internal:11434.
# The log names the files that hold secrets, so run it in a private project.
secrets:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  script:
    - pip install --quiet "$SOURCE"
    - codeeraser scan

refresh:
  tags: [codeeraser]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: codeeraser
  timeout: 7h
  variables:
    # A deleted secret is found only in the history.
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
    # The state holds the adapters, so it stays on the runner, out of caches and artifacts.
    STATE: /var/lib/codeeraser/state
  script:
    - >-
      codeeraser refresh --state "$STATE" --time-budget 5h --share
      --to ollama --endpoint "$OLLAMA_HOST"
      --deploy 'ollama create "$CODEERASER_SERVED_MODEL" --file "$CODEERASER_EXPORT/Modelfile"'
  artifacts:
    when: always
    paths: [.codeeraser-verdicts.jsonl]
    expire_in: 1 week
