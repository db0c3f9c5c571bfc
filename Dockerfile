FROM node:22-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
COPY --from=node /usr/local/bin/ /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/ /usr/local/lib/node_modules/
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/mcpd --root /installed

FROM debian:bookworm-slim
RUN useradd --uid 10001 mcpd && install --directory --owner mcpd --mode 700 /data
COPY --from=build /installed/bin/mcpd /usr/local/bin/
USER 10001
ENV MCPD_DATA_DIR=/data MCPD_LISTEN=0.0.0.0:4317,0.0.0.0:4318
VOLUME /data
EXPOSE 4317 4318
ENTRYPOINT ["mcpd"]
CMD ["serve"]
