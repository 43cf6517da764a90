# An image that holds only the static binary: for `COPY --from`, an init container or a sidecar.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo static --locked && cp "target/$(rustc --print host-tuple)/release/whykilled" /whykilled

FROM scratch
COPY --from=build /whykilled /whykilled
# A number, so that the kubelet can verify `runAsNonRoot`.
USER 65534:65534
ENTRYPOINT ["/whykilled"]
