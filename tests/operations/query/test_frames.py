"""Results as data frames. pandas is left out, as its presence slows every `import neo4j`."""


def test_rows_become_a_polars_frame(small):
    frame = small.find("(switch1)-[has-a]->(n:Node)").to_polars()
    assert frame.columns == ["switch", "n"]
    assert frame["n"].to_list() == [f"/cluster_X/rack1/node{rank}" for rank in range(4, 8)]
