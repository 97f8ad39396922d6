# The key "fence", which site.yaml lacks. Like that file, this one never changes.
version: 1

links:
  bus: {address: /dev/ttyUSB0, fence: 04 0000 0002}
  roof: {address: inverter, fence: none}

gateways:
  - {link: bus}
  - {link: roof, listen: 1503}
