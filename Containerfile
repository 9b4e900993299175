# keywake on distroless, as one executable.
#
#   docker build -f Containerfile -t keywake .
#   docker build -f Containerfile -t keywake --build-arg EXECUTABLE=dist/keywake .    with one from scripts/compile

# Its Deno has to be the version that scripts/setup pins.
ARG BUILDER=docker.io/denoland/deno:debian-2.9.6
# `cc`, because Deno needs libgcc_s beside glibc.
ARG BASE=gcr.io/distroless/cc-debian13:nonroot
# A prebuilt Linux executable in dist/. With it, BUILDER is not used.
ARG EXECUTABLE

# Deno compiles for any target, so this stage needs no emulation.
FROM --platform=$BUILDPLATFORM $BUILDER AS executable
ARG TARGETARCH
WORKDIR /build
COPY deno.json deno.lock main.ts ./
COPY scripts scripts
COPY src src
RUN scripts/compile --target "linux-$(echo "$TARGETARCH" | sed s/amd64/x64/)" --output /keywake

FROM scratch AS executable-prebuilt
ARG EXECUTABLE
# A downloaded file has lost its mode.
COPY --chmod=755 $EXECUTABLE /keywake

FROM executable${EXECUTABLE:+-prebuilt} AS chosen

FROM $BASE
COPY --from=chosen /keywake /keywake
LABEL org.opencontainers.image.title=keywake org.opencontainers.image.licenses=Apache-2.0
# The base works in /home/nonroot, which a UID that the cluster assigns may not enter.
WORKDIR /
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV KEYWAKE_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/keywake"]
CMD ["run"]
