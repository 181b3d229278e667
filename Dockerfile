FROM python:3.15-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY core core
COPY service service
COPY migrations migrations
RUN python -m venv /opt/wordgraft && /opt/wordgraft/bin/pip install --no-cache-dir ".[s3]"

FROM python:3.15-slim
COPY --from=build /opt/wordgraft /opt/wordgraft
RUN useradd --uid 10001 --create-home wordgraft \
    && install -d -o wordgraft /data /weights /var/cache/wordgraft
USER 10001
ENV PATH=/opt/wordgraft/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/wordgraft \
    WORDGRAFT_DATA=/data \
    WORDGRAFT_HOST=0.0.0.0
# Compile the kernels for the build machine's CPU. A different CPU recompiles them on first start.
RUN python -c "from wordgraft.core import warmup; warmup.warm_up_queries(); warmup.warm_up_training()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD python -c "from wordgraft.service.config import Config; from http.client import HTTPConnection; connection = HTTPConnection('127.0.0.1', Config.from_environment().port); connection.request('GET', '/ready'); raise SystemExit(connection.getresponse().status != 200)"
ENTRYPOINT ["wordgraft"]
CMD ["serve"]
