# The function image, or with `--target controller` the controller's. Each compiles its binary, or
# with `--build-arg BINARY=prebuilt` takes the one that scripts/build-static left in target/image.
# `--target mover` is the image for `--mover-image`, which has no stskit in it.
ARG BINARY=compiled

FROM rust:1.95 AS source
WORKDIR /source
COPY . .

FROM source AS compiled
RUN scripts/build-static && cp target/image/stskit /stskit

FROM source AS controller-compiled
RUN scripts/build-static controller && cp target/image/controller /stskit

FROM scratch AS prebuilt
COPY target/image/stskit /stskit

FROM scratch AS controller-prebuilt
COPY target/image/controller /stskit

FROM ${BINARY} AS binary

FROM controller-${BINARY} AS controller-binary

FROM scratch AS controller
COPY scripts/image/passwd /etc/passwd
COPY --from=controller-binary /stskit /stskit
USER 65534:65534
ENTRYPOINT ["/stskit"]
CMD ["controller"]

FROM alpine:3.22 AS mover
RUN apk add --no-cache rsync
USER 65534:65534

FROM scratch AS function
# kustomize and kpt run a function as `nobody`, by name.
COPY scripts/image/passwd /etc/passwd
COPY --from=binary /stskit /stskit
USER nobody
ENTRYPOINT ["/stskit"]
