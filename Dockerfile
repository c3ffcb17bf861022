FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -ldflags "-s -w -X main.version=$VERSION" -o /out/qscaled ./cmd/qscaled \
    && mkdir -p /out/lib/qscaled /out/doc/qscaled \
    && CGO_ENABLED=0 go run ./packaging/notices /out/qscaled /out/doc/qscaled/THIRD_PARTY_NOTICES

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/doc/ca-certificates/copyright /usr/share/doc/ca-certificates/
COPY --from=build /out/qscaled /usr/local/bin/
COPY --from=build /out/doc/ /usr/share/doc/
COPY --from=build --chown=65532:65532 /out/lib/ /var/lib/
# A container's own loopback is of no use to a published port or to Prometheus.
ENV PATH=/usr/local/bin QSCALED_LISTEN=:9712 STATE_DIRECTORY=/var/lib/qscaled
USER 65532:65532
VOLUME /var/lib/qscaled
EXPOSE 9712
HEALTHCHECK --interval=10s --timeout=5s CMD ["/usr/local/bin/qscaled", "health"]
ENTRYPOINT ["/usr/local/bin/qscaled"]
CMD ["run"]
