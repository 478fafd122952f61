FROM scratch
COPY shop /shop
USER 1000
ENTRYPOINT ["/shop"]
