# From the repository's root: docker build -f deploy/Dockerfile -t slipway .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG TARGETOS
ARG TARGETARCH
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOTOOLCHAIN=auto GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /out/slipway ./cmd/slipway

# The local target needs /bin/sh for its watchdog.
FROM alpine:3.23
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/slipway /usr/local/bin/slipway
# A new volume at /data takes this directory's owner.
RUN adduser -D -u 65532 slipway && mkdir /data && chown 65532:65532 /data
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/slipway"]
