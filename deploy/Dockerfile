# From the top of the checkout: docker build --file deploy/Dockerfile --tag edge-summarizer:0.2.0 .
FROM python:3.11-slim-bookworm

# --build-arg KIND=gpu adds NVIDIA's libraries. TORCH_INDEX names a mirror of PyTorch's CPU builds.
ARG KIND=cpu
ARG TORCH_INDEX

COPY pyproject.toml constraints.txt README.md /source/
COPY deploy/pip_install.py /source/deploy/
COPY edge_summarizer /source/edge_summarizer
RUN PIP_NO_CACHE_DIR=1 python /source/deploy/pip_install.py "$KIND" \
    && rm -r /source \
    && useradd --uid 10001 --home-dir /data --no-create-home --user-group edge-summarizer \
    && install -d -m 750 -o 10001 -g 10001 /data

# The daemon takes its default folders from the variables that systemd would set.
ENV STATE_DIRECTORY=/data/state \
    CACHE_DIRECTORY=/data/cache \
    CREDENTIALS_DIRECTORY=/run/secrets \
    HOME=/data/cache
# Without `video`, NVIDIA's runtime leaves out libnvcuvid, which camera.decoder: cuda needs.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER 10001:10001
VOLUME /data
EXPOSE 5555 5556 9555

# Expects metrics on port 9555. Cameras that share the host's network each need a check of their own.
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9555); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["edge-summarizer"]
CMD ["run", "/etc/edge-summarizer/camera.yaml"]
