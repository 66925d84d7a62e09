# The image for rayjob.yaml. From the checkout: docker build -f scripts/jobs/Dockerfile -t IMAGE .
FROM python:3.12
ENV SWEEP_CUDA=12 SWEEP_VENV=/opt/venv PATH=/opt/venv/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
WORKDIR /opt/cudnn-sweep
COPY pyproject.toml constraints.txt README.md ./
COPY conf conf
COPY scripts scripts
COPY sweep sweep
# KubeRay submits jobs through the dashboard, which ray[default] brings, and starts Ray in a login shell.
# With the bootstrap file a head does not ask the cloud's metadata service about itself.
RUN scripts/setup \
    && pip install --no-cache-dir --constraint constraints.txt 'ray[default]' \
    && echo "export PATH=$PATH" > /etc/profile.d/venv.sh \
    && echo '{}' > ~/ray_bootstrap_config.yaml \
    && pip cache purge
