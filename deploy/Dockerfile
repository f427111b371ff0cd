# From the top of the repository: docker build --file deploy/Dockerfile --tag teamwake .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin teamwake

FROM debian:bookworm-slim AS coordinator
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 teamwake \
    && install --directory --owner teamwake /var/lib/teamwake /project
COPY --from=build /src/target/release/teamwake /usr/local/bin/
USER teamwake
WORKDIR /project
# tini reaps the processes that agents leave behind.
ENTRYPOINT ["tini", "--", "teamwake"]

# A worker also needs its agents, and whatever they and the checks run.
FROM node:22-bookworm AS worker
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global @agentclientprotocol/claude-agent-acp \
    && git config --system user.name teamwake \
    && git config --system user.email teamwake@localhost \
    && install --directory --owner node /var/lib/teamwake /project
COPY --from=build /src/target/release/teamwake /usr/local/bin/
USER node
WORKDIR /project
ENTRYPOINT ["tini", "--", "teamwake"]
