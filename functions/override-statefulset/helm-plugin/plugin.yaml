apiVersion: v1
type: postrenderer/v1
name: stskit
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  # Helm 4 applies server-side. A later --apply-mode in --post-renderer-args wins.
  - command: stskit
    args: [render, --apply-mode=server]
