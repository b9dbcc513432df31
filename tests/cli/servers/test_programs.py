from concurrent.futures import ThreadPoolExecutor

import pytest

from sureloop_cli.servers import ServerUnavailable
from sureloop_cli.servers._programs import install_once


def test_an_install_that_fails_leaves_nothing_to_be_mistaken_for_a_program(tmp_path):
    def build(folder, scratch):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(ServerUnavailable, match="disk full"):
        install_once(tmp_path / "program", build)
    assert [path.name for path in tmp_path.iterdir()] == ["program.lock"]


def test_racing_installs_build_once(tmp_path):
    builds = []
    with ThreadPoolExecutor(8) as pool:
        installs = [
            pool.submit(install_once, tmp_path / "program", lambda *folders: builds.append(folders))
            for _ in range(8)
        ]

    assert all(install.result().is_dir() for install in installs)
    assert len(builds) == 1
