# From the repository's root: docker build --file deploy/Dockerfile --tag localhost/apportion:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out --no-default-features --features kubernetes

FROM debian:bookworm-slim
COPY --from=build /out/bin/apportion /usr/local/bin/apportion
USER 65532:65532
ENTRYPOINT ["apportion"]
