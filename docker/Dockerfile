# From the checkout's root: docker build -f docker/Dockerfile -t graphmatch .
FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/graphmatch \
    && /opt/graphmatch/bin/pip install --no-cache-dir --only-binary :all: \
        --constraint .ci/constraints.txt .

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home graphmatch \
    && install -d -o graphmatch -g graphmatch -m 700 /data
COPY --from=build /opt/graphmatch /opt/graphmatch
# Without NEO4J_URI, the embedded server runs in the container and keeps everything in /data.
ENV PATH=/opt/graphmatch/bin:$PATH \
    GRAPHMATCH_HOME=/data/home \
    GRAPHMATCH_CACHE=/data/cache
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8474
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8474/readyz')"]
# Every address of the container; publish the port on the host's loopback, or add a certificate.
CMD ["graphmatch", "serve", "--host", "0.0.0.0", "--port", "8474"]
