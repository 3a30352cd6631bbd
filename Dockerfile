# Any Debian-based image with Node 26 and npm.
ARG NODE_IMAGE=node:26-bookworm-slim
# Any image with micromamba on its PATH. Only the three programs below are taken from this stage.
ARG CONDA_IMAGE=mambaorg/micromamba:2

FROM ${CONDA_IMAGE} AS programs
ARG HELM_VERSION=4.2.0
ARG KUSTOMIZE_VERSION=5.8.1
ARG SOPS_VERSION=3.13.1
USER root
RUN micromamba create --yes --quiet --prefix /opt/programs --override-channels --channel conda-forge \
      "kubernetes-helm=${HELM_VERSION}" "kustomize=${KUSTOMIZE_VERSION}" "go-sops=${SOPS_VERSION}" \
    && micromamba clean --all --yes --quiet

FROM ${NODE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund && npm cache clean --force
COPY tsconfig.json ./
COPY scripts/build.ts scripts/notices.ts scripts/
COPY config config
COPY src src
RUN npm run build \
    && npm prune --omit=dev --ignore-scripts --offline --no-audit --no-fund && mv node_modules dist/

FROM ${NODE_IMAGE}
# ssh refuses to run as a user without a passwd entry. tini reaps what a timed-out helm or ssh leaves behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 rungs \
    && useradd --uid 65532 --gid 65532 --no-log-init --create-home --shell /usr/sbin/nologin rungs \
    && ln -s /opt/rungs/rungs.js /usr/local/bin/rungs
COPY --from=programs /opt/programs/bin/helm /opt/programs/bin/kustomize /opt/programs/bin/sops /usr/local/bin/
COPY LICENSE /opt/rungs/
COPY --from=build /source/dist /opt/rungs
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
WORKDIR /home/rungs
EXPOSE 8080
ENTRYPOINT ["tini", "--", "rungs"]
CMD ["--help"]
