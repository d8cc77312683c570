"""The one figure of the benchmarks that does not depend on the machine."""

from benchmarks import remote
from benchmarks.models import long_attention
from benchmarks.models.runner import Runner


def test_attention_on_8192_tokens_takes_less_than_one_heads_scores() -> None:
    with remote.start(Runner, "ours", "default", variables={"MS_OPS_NUM_THREADS": "2"}) as runner:
        runner.ask("prepare", long_attention.JOBS[0], "eager", {})
        assert runner.ask("peak_megabytes") < 8192**2 * 4 / 2**20
