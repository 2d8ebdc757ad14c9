import pytest

from graphmatch.model.units import get_unit_ratio


@pytest.mark.parametrize("unit", ["Gb/s", "Gbit/s", "Gbps", "gbps", "GBPS"])
def test_bit_rate_spellings_are_equivalent(unit):
    assert get_unit_ratio("GB/s", unit) == 8


@pytest.mark.parametrize("unit", ["GB/s", "GBps", "gb/s", "GB/S"])
def test_byte_rate_spellings_are_equivalent(unit):
    assert get_unit_ratio(unit, "MB/s") == 1000


def test_each_prefix_of_a_bit_rate():
    assert [get_unit_ratio(unit, "bit/s") for unit in ("b/s", "kb/s", "Mb/s", "Kib/s")] == [
        1,
        1e3,
        1e6,
        1024,
    ]


def test_a_size_is_in_bytes_in_any_letter_case():
    assert get_unit_ratio("Gb", "GB") == get_unit_ratio("gb", "GB") == 1


def test_a_request_in_bits_debits_an_eighth_as_many_bytes(site):
    link = {"type": "bandwidth", "name": "lustre", "count": "8 Gb/s"}
    job = site.allocate({"rspec": "core", "job-resources": link})
    assert [hold.amount for hold in job.holds if hold.type == "bandwidth"] == [1]
