"""The default number of threads, on made-up files of the system."""

import pytest

from tools.libraries import open_library

_V1, _V2 = "sys/fs/cgroup/cpu", "sys/fs/cgroup"


def _version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.level0
@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {f"{_V2}/cpu.max": "250000 100000"}, 3),
        ("0::/", {f"{_V2}/cpu.max": "max 100000"}, 64),
        ("0::/a/b", {f"{_V2}/a/b/cpu.max": "800 100", f"{_V2}/a/cpu.max": "400 100"}, 4),
        ("3:cpuset:/x\n2:cpu,cpuacct:/", _version_1(_V1, "50000"), 1),
        ("2:cpu,cpuacct:/docker/abc\n0::/", _version_1(_V1, "200000"), 2),
        ("1:cpu:/job", {**_version_1(_V1, "-1"), **_version_1(f"{_V1}/job", "600000")}, 6),
        ("3:cpuset:/job\n1:cpu:/", {**_version_1(_V1, "-1"), **_version_1(f"{_V1}/job", "1")}, 64),
        ("0::/", {f"{_V2}/cpu.max": "9900 100"}, 64),
        ("", {}, 64),
    ],
)
def test_the_quota_of_a_control_group_limits_the_threads(tmp_path, groups, files, cores):
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert open_library("cpu").handle.ms_ops_cpu_quota(64, bytes(tmp_path)) == cores
