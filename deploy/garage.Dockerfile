# Garage's own image has no shell, which the set-up script needs, and runs as root.
FROM busybox:1.37
COPY --from=dxflrs/garage:v2.2.0 /garage /bin/garage
COPY garage.toml /etc/garage.toml
COPY garage-setup.sh /bin/garage-setup.sh
RUN mkdir -p /var/lib/garage && chown 65534:65534 /var/lib/garage && chmod a+r /etc/garage.toml /bin/garage-setup.sh
USER 65534:65534
CMD ["garage", "server"]
