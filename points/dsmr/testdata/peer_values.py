"""Prints, as JSON, dsmr_parser's example telegrams and what its parser makes of each line."""

import datetime
import decimal
import json
import sys
from unittest import mock

sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
# It needs this library only for encrypted telegrams.
for module in ("", ".connection", ".protocol", ".protocol.xdlms"):
    sys.modules["dlms_cosem" + module] = mock.MagicMock()

from dsmr_parser import parsers, telegram_specifications
from test import example_telegrams

# The specification for a telegram, by a part of its name. The first that fits counts.
SPECIFICATIONS = [
    ("V2_2", "V2_2"), ("ESY5Q3D", "Q3D"), ("_V3", "V3"), ("V4_2", "V4"), ("FLUVIUS", "BELGIUM_FLUVIUS"),
    ("SAGEMCOM", "SAGEMCOM_T210_D_R"), ("ISKRA_IE", "ISKRA_IE"), ("EON_HU", "EON_HUNGARY"), ("", "V5"),
]


def describe(value, unit=None):
    if isinstance(value, datetime.datetime):
        return {"Time": value.isoformat()}
    if isinstance(value, (int, decimal.Decimal)):
        return {"Number": str(value), "Unit": unit}
    return {"Text": value or ""}


def values_of(parsed):
    if isinstance(parsed, list):
        return [v for peak in parsed for v in (describe(peak.occurred), describe(peak.value, peak.unit))]
    if hasattr(type(parsed), "buffer"):
        return [v for entry in parsed.buffer for v in values_of(entry)]
    own = [describe(parsed.value, parsed.unit)]
    return own + [describe(parsed.datetime)] if hasattr(type(parsed), "datetime") else own


def lines_of(text, specification):
    parser = parsers.TelegramParser({**specification, "general_global_cipher": False})
    parser.parse(text, throw_ex=True)
    lines = {}
    for kind in specification["objects"]:
        for line in parser.telegram_specification_regexes[kind["obis_reference"]].findall(text):
            lines[line.split("(")[0].removesuffix("*255")] = values_of(kind["value_parser"].parse(line))
    return lines


telegrams = []
for name, text in vars(example_telegrams).items():
    if name.startswith("TELEGRAM_"):
        chosen = next(spec for part, spec in SPECIFICATIONS if part in name)
        lines = lines_of(text, getattr(telegram_specifications, chosen))
        telegrams.append({"Name": name.removeprefix("TELEGRAM_"), "Bytes": list(text.encode("latin-1")), "Lines": lines})
json.dump(telegrams, sys.stdout)
