"""The manual's figures are the committed results."""

from benchmarks import published
from benchmarks.operators import WORKLOADS


def test_the_page_is_written_from_the_results() -> None:
    assert published.PAGE.read_text() == published.page(published.load())


def test_every_row_has_been_measured() -> None:
    parts = published.load()
    others = {"dense", "training", "tiny calls", "sweep"}
    assert set(parts) == {*WORKLOADS, *published.MODELS, *others}
    for name, workload in WORKLOADS.items():
        measured = [(each["label"], each["pass"]) for each in parts[name]["rows"]]
        assert measured == [(row.label, each) for row in workload.rows() for each in row.passes]
