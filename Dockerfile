# The function image. It compiles the binary, or with `--build-arg BINARY=prebuilt` takes the one
# that scripts/build-static left in target/image.
ARG BINARY=compiled

FROM rust:1.95 AS compiled
WORKDIR /source
COPY . .
RUN scripts/build-static && cp target/image/stskit /stskit

FROM scratch AS prebuilt
COPY target/image/stskit /stskit

FROM ${BINARY} AS binary

FROM scratch
# kustomize and kpt run a function as `nobody`, by name.
COPY scripts/image/passwd /etc/passwd
COPY --from=binary /stskit /stskit
USER nobody
ENTRYPOINT ["/stskit"]
