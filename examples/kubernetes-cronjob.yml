# Every night: update each repository, refresh one adapter for all, deploy it to Ollama, and check.
# Build the image from the Containerfile, fill in the image and `env` below, and then:
#   kubectl create secret generic codeeraser --from-file=key=KEY_FILE --from-file=git=CREDENTIALS
#   kubectl apply --filename kubernetes-cronjob.yml
# CREDENTIALS is in the format of git-credential-store. Alert on a failed Job.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: codeeraser
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      # The clones, the model, and room for six more copies of it while it is exported.
      storage: 200Gi
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: codeeraser
data:
  nightly.sh: |
    #!/bin/sh
    set -eu
    mkdir -p repositories
    cd repositories
    failed=0
    for name in $(echo "$CODEERASER_EXPECT" | tr , ' '); do
      # One repository that cannot be reached must not stop the others.
      { [ -d "$name" ] || git clone --quiet "$GIT_BASE/$name.git"; } &&
        git -C "$name" fetch --quiet --prune &&
        git -C "$name" reset --quiet --hard '@{upstream}' &&
        git -C "$name" lfs fetch --all &&
        git -C "$name" submodule --quiet update --init --recursive || failed=2
    done
    # The deploy command's variables are for its own shell.
    # shellcheck disable=SC2016
    codeeraser refresh --state ../state --time-budget 5h --to ollama --endpoint "$OLLAMA_HOST" \
      --deploy 'ollama create "$CODEERASER_SERVED_MODEL" --file "$CODEERASER_EXPORT/Modelfile"'
    exit "$failed"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: codeeraser
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A run that is stopped resumes the next night.
      backoffLimit: 0
      activeDeadlineSeconds: 25200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: refresh
              image: REGISTRY/codeeraser:TAG
              command: [sh, /etc/codeeraser/nightly.sh]
              workingDir: /data
              env:
                - {name: CODEERASER_EXPECT, value: "api,web"}
                - {name: GIT_BASE, value: "https://git.example.com/company"}
                - {name: CODEERASER_MODEL, value: team/coder}
                - {name: OLLAMA_HOST, value: "http://ollama:11434"}
                - {name: HF_HOME, value: /data/models}
                - {name: GIT_CONFIG_COUNT, value: "1"}
                - {name: GIT_CONFIG_KEY_0, value: credential.helper}
                - {name: GIT_CONFIG_VALUE_0, value: store --file /etc/credentials/git}
                - name: CODEERASER_KEY
                  valueFrom:
                    secretKeyRef: {name: codeeraser, key: key}
              resources:
                # `codeeraser doctor` says what your model needs.
                requests: {cpu: "8", memory: 64Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: script, mountPath: /etc/codeeraser}
                - {name: credentials, mountPath: /etc/credentials}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: codeeraser}
            - name: script
              configMap: {name: codeeraser}
            - name: credentials
              secret:
                secretName: codeeraser
                items: [{key: git, path: git}]
