"""The manual's figures are the committed results, and those follow the method."""

from benchmarks import measure, published, report
from benchmarks.models import MODELS, UPDATES
from benchmarks.operators import WORKLOADS


def test_the_page_is_written_from_the_results() -> None:
    assert published.PAGE.read_text() == published.page(published.load())


def test_every_row_of_a_published_operator_has_been_measured() -> None:
    """A new operator need not be published yet."""
    parts = published.load()["parts"]
    assert set(parts) - set(WORKLOADS) == {*MODELS, *UPDATES, "sweep"}
    for name in set(parts) & set(WORKLOADS):
        measured = [(each["label"], each["pass"]) for each in parts[name]]
        rows = WORKLOADS[name].rows()
        assert measured == [(row.label, each) for row in rows for each in row.passes]


def test_no_time_rests_on_a_few_calls() -> None:
    rows = [row for part in published.load()["parts"].values() for row in part]
    calls = [time["calls"] for row in rows for time in row["times"].values() if "ms" in time]
    assert min(calls) >= measure.MIN_CALLS


def test_our_answer_is_right_on_every_row() -> None:
    parts = published.load()["parts"]
    report.exit_if_ours_disagree(
        row for name in (*WORKLOADS, "sweep") for row in parts.get(name, ())
    )


def test_a_row_that_contradicts_itself_is_marked() -> None:
    for name in WORKLOADS:
        entries = published.load()["parts"].get(name, [])
        for forward, both in zip(entries, entries[1:]):
            if both["pass"] == "both" and report.is_contradictory([forward, both]):
                assert both.get("unsteady"), both["label"]
