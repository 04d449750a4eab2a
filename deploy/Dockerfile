# From the root of the checkout: docker build --file deploy/Dockerfile --tag semel .

FROM rust:1.94-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package semel-server

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/semel /usr/local/bin/
RUN install --directory --owner=10001 --group=10001 /var/lib/semel
USER 10001:10001
# The default store, semel.db, is made here. Mount a volume, or every key goes with the container.
WORKDIR /var/lib/semel
ENV SEMEL_LISTEN=:8080 SEMEL_ADMIN=:8081
EXPOSE 8080 8081
ENTRYPOINT ["semel"]
CMD ["serve"]
