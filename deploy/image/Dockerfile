# From the repository's root:
#   docker build -f deploy/image/Dockerfile -t tooltrail:local .
ARG GO_IMAGE=golang:1.26.8

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG TARGETARCH
ARG VERSION
ENV CGO_ENABLED=0 GOARCH=$TARGETARCH GOFLAGS="'-ldflags=-s -w -X github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer.releaseVersion=$VERSION'"
WORKDIR /empty
WORKDIR /src
COPY go.mod go.sum ./
COPY cmd cmd
COPY tools tools
COPY exporters exporters
COPY telemetry telemetry
COPY internal internal
RUN ["go", "build", "-trimpath", "-o", "/tooltrail", "./cmd/tooltrail"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tooltrail /usr/bin/tooltrail
# A new named volume takes its owner from the folder that it covers.
COPY --from=build --chown=65532:65532 /empty /var/lib/tooltrail
# stderr is the trail until TOOLTRAIL_FILE=full says that there is a volume.
ENV PATH=/usr/bin TOOLTRAIL_FILE=off TOOLTRAIL_DIR=/var/lib/tooltrail/trail
USER 65532:65532
ENTRYPOINT ["/usr/bin/tooltrail"]
