import json

from graphmatch.model.catalog import Catalog

FORMAT_1_TEXT = (
    '{"types":{"memory":{"count":2,"pool":true,"units":["GB",null],"homes":["node"],'
    '"contents":[["core"]],"offers":["power"],"has":["gpu"],"uses":["power"],"tied":true,'
    '"open":true,"spans":true,"span":3,"positions":[4,5],"products":["matlab"]}},'
    '"schema":[{"name":"os","type":"string","required":true,"description":"","on":["node"]}],'
    '"threads":[2,"many"]}'
)


def test_stored_catalog_round_trips_with_the_keys_of_format_1():
    catalog = Catalog.from_text(FORMAT_1_TEXT)
    assert catalog.size == 2
    assert json.loads(catalog.to_text()).items() >= json.loads(FORMAT_1_TEXT).items()


def test_catalog_is_hashed_by_identity():
    assert len({Catalog.from_text(FORMAT_1_TEXT), Catalog.from_text(FORMAT_1_TEXT)}) == 2
