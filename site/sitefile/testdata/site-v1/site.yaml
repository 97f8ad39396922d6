# Version 1 of the site file, with every key. Each later release must open it, and find
# the same meaning in it. Never change it: add another sample for new keys.
version: 1

x-meter: &meter
  link: bus
  map: meter.csv
  addresses: one-based
  table: holding
  scale: divide
  order: cdab
  column: [name=Signal]
  encoding: utf-8
  skip-bad-rows: true

links:
  bus:
    address: /dev/ttyUSB0?baud=19200&parity=even
    proto: modbus-rtu
    timeout: 300ms
    deadline: 5s
    hold: 600ms
    connect-timeout: 2s
    dead-after: 4
    reopen-after: never
    probe-every: 20s
    setup: ["06 0000 0001"]
    strict-setup: true
    gap: 5ms
    any-unit: true
    echo: true
    turnaround: 200ms
    register-size: 4
    wide-from: 5000
    lenient: true
    any-byte-count: true
    any-write-reply: true
    swap-crc: true
  roof: {address: inverter, connect-pause: 1s, window: 4, tcp-user-timeout: off}
  cellar: {address: "tls://plc?ca=ca.pem", connection-per-command: true, zero-id: true, any-id: true, hold-tcp: true}

devices:
  grid: {<<: *meter, unit: 1, every: 2s, retries: 1, max-read: 40, max-gap: 8, only: [volt*, "010"]}
  annex: {<<: *meter, unit: 2, writable: [010, 123.40], write-multiple: true}
  pv: {link: roof, map: sunspec, models: models, every: 5s, writable: [123.WMaxLimPct]}
  plc: {link: cellar, unit: 255, map: plc.xlsx, sheet: Registers}

gateways:
  - {link: roof}
  - listen: :1503
    link: bus
    read-only: false
    broadcast: true
    cache: 1s
    retries: 2
    map-unit: [255=1]
    listen-units: [1, 5-7]
    allow: [192.168.1.0/24]
    max-clients: 8
    max-pipeline: 4
    idle-timeout: 1m
  - {listen: /dev/ttyUSB1, link: roof, listen-proto: modbus-ascii, listen-echo: true, unit-zero-as: 3}

mqtt:
  broker: mqtts://broker:8883
  prefix: plant
  client-id: cabinet-3
  username: devsdk
  password-file: password
  ca: ca.pem
  cert: cert.pem
  key: key.pem
  home-assistant: true
  discovery-prefix: ha

http: 127.0.0.1:9502
