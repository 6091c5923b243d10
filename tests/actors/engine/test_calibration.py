from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.engine.calibration import DEFAULTS, parse_ini, read_ini
from bus import BusError

INI = r"""[focstim]
wifi_password=100%secret

[funscript_configuration]
CARRIER_FREQUENCY\funscript_names="carrier, frequency"
CARRIER_FREQUENCY\limit_max=1400
PULSE_RISE_TIME\tcode_axis=
VOLUME_API\limit_max=0.8
VOLUME_EXTERNAL\tcode_axis=V1
"""


def test_given_keys_are_read_and_missing_ones_are_restims_defaults():
    axes = parse_ini(INI).axes
    carrier = axes["CARRIER_FREQUENCY"]
    assert (carrier.id, carrier.low, carrier.high, carrier.funscript) == ("C0", 500, 1400, "carrier")
    assert (axes["PULSE_RISE_TIME"].id, axes["VOLUME_EXTERNAL"].id, axes["VOLUME_API"].high) == ("", "V1", 0.8)
    assert parse_ini("[device_configuration]\ndevice_type=1") == DEFAULTS


@pytest.mark.parametrize(
    "content",
    [
        INI.encode("utf-8-sig"),
        INI.replace("\n", " \r\n  ").replace("=", " = ").encode(),
        INI.encode().replace(b"secret", b"\xe9"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "restim.ini").write_bytes(content)
    assert read_ini(tmp_path / "restim.ini") == (parse_ini(INI), None)


@pytest.mark.parametrize(
    "text",
    [INI.replace("0.8", "0,8"), INI.replace("0.8", "nan"), "wifi_password=secret", "[a]\nsecret", "[a]\nb=secret", ""],
)
def test_a_broken_file_is_refused_without_quoting_it(text):
    with pytest.raises(BusError) as raised:
        parse_ini(text)
    assert "secret" not in raised.value.message


@given(st.integers(0, len(INI)), st.text(max_size=6), st.integers(0, len(INI)))
def test_a_damaged_file_never_gives_an_id_that_could_break_a_line(cut, noise, resume):
    with suppress(BusError):
        ids = [axis.id for axis in parse_ini(INI[:cut] + noise + INI[resume:]).axes.values() if axis.id]
        assert len(ids) == len(set(ids)) and all(len(id) == 2 and id.isascii() and id.isalnum() for id in ids)


def test_a_file_that_is_too_large_is_not_read_in_part(tmp_path):
    file = tmp_path / "restim.ini"
    file.write_text("[device_configuration]\n" + "\n" * (1 << 20) + "[funscript_configuration]\n")
    calibration, fault = read_ini(file)
    assert calibration is None and "is over 1 MiB" in fault


def test_a_default_section_is_one_like_any_other():
    assert parse_ini("[DEFAULT]\nVOLUME_API\\tcode_axis=V5\n[funscript_configuration]") == parse_ini(
        "[device_configuration]"
    )
