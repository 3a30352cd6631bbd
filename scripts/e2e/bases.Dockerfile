# Substitutes for the Dockerfile's two base images, for machines that reach no image registry.
FROM localhost/rungs-e2e/debian AS conda
COPY micromamba /usr/local/bin/
# A build trusts what this machine trusts, as it may be behind a proxy or a mirror.
COPY trusted.pem /usr/local/share/
ENV PATH=/opt/node/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    NODE_EXTRA_CA_CERTS=/usr/local/share/trusted.pem \
    MAMBA_SSL_VERIFY=/usr/local/share/trusted.pem

FROM conda AS node
RUN micromamba create --yes --quiet --prefix /opt/node --override-channels --channel conda-forge nodejs=26 \
    && rm -rf /root/.local /root/micromamba /opt/node/include
