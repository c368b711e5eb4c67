# Two images, each for amd64 or arm64. From the project's root:
#
#   docker build -f docker/Dockerfile --tag fleetfuse .
#   docker build -f docker/Dockerfile --tag fleetfuse-broker --target broker .
#
# BASE is any Debian image with Python 3.11 or later and its venv module.
ARG BASE=python:3.13-slim


FROM ${BASE} AS broker
RUN apt-get update \
 && apt-get install --yes --no-install-recommends mosquitto \
 && rm -rf /var/lib/apt/lists/*
USER 65532:65532
ENTRYPOINT ["/usr/sbin/mosquitto"]


FROM ${BASE} AS build
COPY . /source
# Wheels only, so that neither architecture needs a compiler.
RUN python3 -m venv /tmp/pip \
 && python3 -m venv --without-pip /opt/fleetfuse \
 && /tmp/pip/bin/pip --python /opt/fleetfuse/bin/python install \
      --no-cache-dir --only-binary :all: /source \
 && cd /opt/fleetfuse/lib/python3*/site-packages \
 && find numpy scipy matplotlib mpl_toolkits -type d -name tests -prune -exec rm -r {} +


FROM ${BASE}
COPY --from=build /opt/fleetfuse /opt/fleetfuse
# A new volume takes this mode, so the server can write it as whichever user owns the keys.
RUN install -d -m 1777 /var/lib/fleetfuse
# BLAS would start a thread for each of the host's cores, whatever the container's share.
ENV PATH=/opt/fleetfuse/bin:$PATH HOME=/tmp OPENBLAS_NUM_THREADS=1
USER 65532:65532
WORKDIR /var/lib/fleetfuse
ENTRYPOINT ["fleetfuse"]
CMD ["--help"]
