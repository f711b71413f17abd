# Build from the root of the checkout:
#
#   docker build -f deploy/Dockerfile --build-arg VERSION="$(git describe --tags --always)" -t outbox-relay .
FROM --platform=$BUILDPLATFORM golang:1.27.5-bookworm AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH

FROM source AS build-relay
ARG VERSION=dev
RUN go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/relay

FROM source AS build-shop
RUN go build -trimpath -o /out/ ./examples/shop/...

FROM scratch AS base
COPY --from=source /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV PATH=/usr/local/bin
USER 65532:65532

# The order service and consumer of the compose stack's demo profile.
FROM base AS shop
COPY --from=build-shop /out/ /usr/local/bin/

FROM base AS relay
COPY --from=build-relay /out/ /usr/local/bin/
ENV RELAY_HTTP_ADDR=:9640
EXPOSE 9640
HEALTHCHECK CMD ["relay", "healthcheck"]
ENTRYPOINT ["relay"]
CMD ["run"]
