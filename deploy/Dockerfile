# From the top of the checkout: docker build --file deploy/Dockerfile --tag edge-summarizer:0.1.0 .
FROM python:3.11-slim-bookworm

COPY pyproject.toml README.md /source/
COPY edge_summarizer /source/edge_summarizer
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && useradd --uid 10001 --home-dir /data --no-create-home --user-group edge-summarizer \
    && install -d -m 750 -o 10001 -g 10001 /data

# The daemon takes its default folders from the variables that systemd would set.
ENV STATE_DIRECTORY=/data/state \
    CACHE_DIRECTORY=/data/cache \
    CREDENTIALS_DIRECTORY=/run/secrets \
    HOME=/data/cache
USER 10001:10001
VOLUME /data
EXPOSE 5555 5556 9555

# Expects metrics.listen to keep its default port.
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9555); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["edge-summarizer"]
CMD ["run", "/etc/edge-summarizer/camera.yaml"]
