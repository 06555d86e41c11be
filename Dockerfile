ARG GO_IMAGE=golang:1.26
ARG RUNTIME_IMAGE=scratch

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unversioned
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/ ./cmd/fleetfold ./examples/alerts
RUN mkdir -p /skeleton/data /skeleton/tmp

FROM ${RUNTIME_IMAGE} AS runtime
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /skeleton/ /
COPY LICENSE /
# A number lets Kubernetes check runAsNonRoot.
USER 65532:65532

# The example subscriber, for docker-compose.yaml.
FROM runtime AS alerts
COPY --from=build /out/alerts /
# For its health check.
COPY --from=build /out/fleetfold /usr/local/bin/
ENTRYPOINT ["/alerts"]

FROM runtime AS fleetfold
COPY --from=build /out/fleetfold /usr/local/bin/
ENV FLEETFOLD_DATA=/data XDG_CACHE_HOME=/tmp
ENTRYPOINT ["fleetfold"]
