import pyarrow.parquet as pq


def test_text_that_looks_like_a_date_stays_text(csi, folder):
    folder.label("small.csv", [*folder.small, "10-10-0202"])
    csi(*folder.command("--rounds=0"))
    result = csi("export", folder.out, "--out", folder.path / "json")
    assert "'2020-01-01' as a date; export with --parquet" in result.err
    result = csi("export", folder.out, "--out", folder.path / "typed", "--parquet")
    table = pq.read_table(result.out.strip())
    assert "2020-01-01" in table["label"].to_pylist()
    assert (str(table.schema.field("label").type), result.err) == ("string", "")
