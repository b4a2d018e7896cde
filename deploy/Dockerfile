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

FROM python:3.12.12-slim-bookworm
COPY --from=build /opt/oddlot /opt/oddlot
RUN useradd --uid 10001 --home-dir /data oddlot && install -d -o oddlot -g oddlot /data
# Compiled kernels are kept in the volume, so that only the first start waits for them.
ENV PATH=/opt/oddlot/bin:$PATH NUMBA_CACHE_DIR=/data/.cache/numba PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8501 9464
ENTRYPOINT ["oddlot"]
CMD ["run", "--config", "/etc/oddlot/oddlot.toml"]
