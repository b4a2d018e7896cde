# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.12.12-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY oddlot oddlot
COPY dashboards dashboards
COPY replay replay
COPY monitor monitor
COPY detectors detectors
RUN python -m venv /opt/oddlot \
    && /opt/oddlot/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres,registry]"

# The kernels are compiled into the image, for any processor that Polars runs on and not just the builder's.
FROM python:3.12.12-slim-bookworm AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM python:3.12.12-slim-bookworm AS arm64
ENV NUMBA_CPU_NAME=generic

FROM ${TARGETARCH}
COPY --from=build /opt/oddlot /opt/oddlot
RUN useradd --uid 10001 --home-dir /data oddlot && install -d -o oddlot -g oddlot /data /opt/kernels
ENV PATH=/opt/oddlot/bin:$PATH NUMBA_CACHE_DIR=/opt/kernels PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
RUN oddlot compile
EXPOSE 8501 9464
ENTRYPOINT ["oddlot"]
CMD ["run", "--config", "/etc/oddlot/oddlot.toml"]
