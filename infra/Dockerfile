# Build from the repository's root: docker build -f infra/Dockerfile .
# Each data folder is open to any user, since Compose runs these images as the owner of the secrets.

FROM nats:2.15.1-alpine AS nats
RUN install -d -m 1777 /var/lib/nats
USER 10001:10001
ENTRYPOINT ["nats-server"]

FROM ollama/ollama:0.24.0 AS ollama
RUN install -d -m 1777 /var/lib/ollama
ENV HOME=/var/lib/ollama
USER 10001:10001
ENTRYPOINT ["ollama"]

FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=embed,otel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY contracts contracts
COPY shared shared
COPY services services
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/routebus && /opt/routebus/bin/pip install ".[$EXTRAS]"

FROM python:3.11-slim-bookworm AS routebus
COPY --from=build /opt/routebus /opt/routebus
RUN install -d -m 1777 /var/lib/routebus
ENV PATH=/opt/routebus/bin:$PATH
# The audit key and downloaded models are kept under HOME. torch needs USER when the id has no name.
ENV HOME=/var/lib/routebus USER=routebus PYTHONUNBUFFERED=1
WORKDIR /var/lib/routebus
USER 10001:10001
ENTRYPOINT ["routebus"]
CMD ["--help"]
