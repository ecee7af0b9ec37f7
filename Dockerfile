FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/mammonode \
    && /opt/mammonode/bin/pip install --no-cache-dir --constraint requirements.lock '.[cluster]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/mammonode /opt/mammonode
COPY config/mammonode.toml /etc/mammonode/mammonode.toml
RUN useradd --uid 10001 --home-dir /var/lib/mammonode --shell /usr/sbin/nologin mammonode \
    && install -d -m 700 -o mammonode -g mammonode /var/lib/mammonode \
    && chmod -R a+rX /etc/mammonode
ENV PATH=/opt/mammonode/bin:$PATH MAMMONODE_CONFIG=/etc/mammonode/mammonode.toml
USER 10001
WORKDIR /var/lib/mammonode
VOLUME /var/lib/mammonode
EXPOSE 11112 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["mammonode", "health"]
ENTRYPOINT ["mammonode"]
CMD ["serve"]
