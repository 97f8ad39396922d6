# dist.sh sets the variables, and runs nfpm from the root of the checkout.
name: devsdk
arch: ${ARCH}
version: ${VERSION}
version_schema: none
maintainer: ${MAINTAINER}
section: comm
priority: optional
depends: ["init-system-helpers (>= 1.54~)", passwd]
description: |-
  Modbus gateway and tools for serial and network devices
  Reads and writes Modbus points, sends SCPI and AT commands, simulates a device,
  shares one Modbus link among many Modbus TCP clients, and polls a site for MQTT
  and Prometheus. The gateway's service is off until /etc/default/devsdk-gateway
  names a device, and the site's until there is an /etc/devsdk/site.yaml.
umask: 0o022
contents:
  - {src: "dist/devsdk-linux-${ARCH}", dst: /usr/bin/devsdk, expand: true, file_info: {mode: 0o755}}
  - {src: "${WORK}/bash", dst: /usr/share/bash-completion/completions/devsdk, expand: true, file_info: {mode: 0o644}}
  - {src: "${WORK}/zsh", dst: /usr/share/zsh/vendor-completions/_devsdk, expand: true, file_info: {mode: 0o644}}
  - {src: "${WORK}/fish", dst: /usr/share/fish/vendor_completions.d/devsdk.fish, expand: true, file_info: {mode: 0o644}}
  - {src: "${WORK}/man/*", dst: /usr/share/man/man1/, expand: true, file_info: {mode: 0o644}}
  - {src: "${WORK}/changelog.gz", dst: /usr/share/doc/devsdk/changelog.gz, expand: true, file_info: {mode: 0o644}}
  # These lie as in the checkout, and are not compressed, so that their links work.
  - {src: README.md, dst: /usr/share/doc/devsdk/README.md, file_info: {mode: 0o644}}
  - {src: CHANGELOG.md, dst: /usr/share/doc/devsdk/CHANGELOG.md, file_info: {mode: 0o644}}
  - {src: CONTRIBUTING.md, dst: /usr/share/doc/devsdk/CONTRIBUTING.md, file_info: {mode: 0o644}}
  - {src: docs, dst: /usr/share/doc/devsdk/docs, type: tree}
  - {src: packaging/site.yaml, dst: /usr/share/doc/devsdk/examples/site.yaml, file_info: {mode: 0o644}}
  - {src: examples/site/meter.csv, dst: /usr/share/doc/devsdk/examples/meter.csv, file_info: {mode: 0o644}}
  - {dst: /etc/devsdk, type: dir, file_info: {mode: 0o755}}
  - {src: packaging/devsdk-serve.service, dst: /usr/lib/systemd/system/devsdk-serve.service, file_info: {mode: 0o644}}
  - {src: packaging/devsdk-gateway.service, dst: /usr/lib/systemd/system/devsdk-gateway.service, file_info: {mode: 0o644}}
  - {src: packaging/devsdk-gateway.default, dst: /etc/default/devsdk-gateway, type: config, file_info: {mode: 0o644}}
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
