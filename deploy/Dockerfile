# From the repository's root: docker build -f deploy/Dockerfile -t tidegate .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/tidegate ./cmd/tidegate \
    && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tidegate /usr/local/bin/tidegate
COPY --from=build --chown=65532:65532 /out/data /var/lib/tidegate
USER 65532:65532
ENV PATH=/usr/local/bin TIDEGATE_DATA_DIR=/var/lib/tidegate
VOLUME /var/lib/tidegate
EXPOSE 8080 7070 7946 7946/udp
ENTRYPOINT ["tidegate"]
CMD ["serve"]
