"""The Dockerfile's steps in a clean folder, and the package away from its checkout.

No container is involved: the image's paths are moved under a folder, and `python` is this one.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.brokers.kafka import free_port
from tests.brokers.process import Server
from tests.deploy.descriptions import ROOT, dockerfile, image_environment

pytestmark = pytest.mark.timeout(900)
STATIC = ROOT / "stream_devig/board/static"
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHON", "NUMBA_", "STREAM_DEVIG_"))
}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **{"env": CLEAN} | options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    root = tmp_path_factory.mktemp("image")

    def moved(text):
        return re.sub(r"(?<![\w.])/(?=opt/|src\b|usr/local/)", f"{root}/", text)

    environment = CLEAN | {"PATH": f"{Path(sys.executable).parent}:{CLEAN['PATH']}"}
    folder = root
    for instruction, text in dockerfile():
        if instruction == "WORKDIR":
            (folder := Path(moved(text))).mkdir()
        elif instruction == "RUN":
            run("sh", "-c", moved(text), cwd=folder, env=environment)
        elif instruction == "COPY" and text.startswith("--from="):
            # All else of the first stage is left behind.
            assert text.split()[1:] == ["/opt/stream-devig"] * 2
            shutil.rmtree(folder)
        elif instruction == "COPY":
            *sources, target = moved(text).split()
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            run("cp", "-R", *sources, folder / target, cwd=ROOT)
    launcher = root / "usr/local/bin/stream-devig"
    launcher.write_text(moved(launcher.read_text()))
    yield root
    shutil.rmtree(root)


def as_in_a_container(image, scratch):
    """The image's own environment, but serving on loopback."""
    path = {"PATH": f"{image}/usr/local/bin:/usr/bin:/bin", "TMPDIR": str(scratch)}
    return path | image_environment() | {"STREAM_DEVIG_HOST": "127.0.0.1"}


def check_the_board(command, environment, folder):
    port = free_port()
    variables = [f"{name}={value}" for name, value in environment.items()]
    command = ["env", "-i", "-C", folder, *variables, command, "demo", f"--port={port}"]
    with Server(command, port, folder / "demo.log"):
        for path in STATIC.iterdir():
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/static/{path.name}") as response:
                assert response.read() == path.read_bytes()


def test_the_image_prices_a_feed_without_compiling(image, tmp_path):
    environment = as_in_a_container(image, tmp_path)
    options = {"env": environment, "cwd": tmp_path}
    feed = run("stream-devig", "simulate", "--matches=3", "--updates=500", **options).stdout
    environment["NUMBA_DEBUG_CACHE"] = "1"
    log = run("stream-devig", "replay", "-", "--snapshots=out", input=feed, **options).stdout
    assert "data loaded" in log
    assert "data saved" not in log
    snapshots = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert "priced" in {snapshot["status"] for snapshot in snapshots}
    # The simulator's code was compiled beforehand too: all that is in the cache is linked.
    assert {path.is_symlink() for path in tmp_path.glob("stream-devig-*/*/*")} == {True}


def test_the_image_opens_the_checkpoints_of_0_1_0_without_compiling(image, tmp_path):
    environment = as_in_a_container(image, tmp_path)
    run("stream-devig", "--version", env=environment)
    (cache,) = tmp_path.glob("stream-devig-*")
    environment |= {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DEBUG_CACHE": "1"}
    script = (
        "import gzip, sys, msgspec, stream_devig\n"
        "for story in msgspec.msgpack.decode(gzip.open(sys.argv[1]).read()).values():\n"
        "    stream_devig.Engine().restore(story['checkpoint'])"
    )
    python = image / "opt/stream-devig/bin/python"
    recorded = ROOT / "tests/engine/release-0.1.0.msgpack.gz"
    log = run(python, "-c", script, recorded, env=environment, cwd=tmp_path).stdout
    assert "data loaded" in log
    assert "data saved" not in log


def test_the_image_serves_the_board(image, tmp_path):
    check_the_board("stream-devig", as_in_a_container(image, tmp_path), tmp_path)


def test_the_image_starts_with_nowhere_to_write(image):
    done = run("stream-devig", "--version", env=as_in_a_container(image, "/dev/null"))
    assert "version" in done.stdout
    assert "mount a tmpfs" in done.stderr


def test_the_image_does_not_run_as_root():
    (user,) = (text for instruction, text in dockerfile() if instruction == "USER")
    assert int(user.partition(":")[0]) > 0


def test_the_package_installs_from_a_git_url(image, tmp_path):
    # A repository of the files that git would keep, so that work in progress is tested too.
    repository, target = tmp_path / "repository", tmp_path / "target"
    run("git", "init", "--quiet", repository)
    git = "git", f"--git-dir={repository}/.git", f"--work-tree={ROOT}"
    run(*git, "add", ".", cwd=ROOT)
    identity = "-c", "user.name=test", "-c", "user.email=test@localhost"
    run(*git, *identity, "commit", "--quiet", "--no-gpg-sign", "--message=test")
    pip = sys.executable, "-m", "pip", "--python", image / "opt/stream-devig/bin/python"
    run(*pip, "install", "--no-deps", "--target", target, f"git+{repository.as_uri()}")

    environment = {"PYTHONPATH": str(target)}
    where = "import stream_devig; print(stream_devig.__file__)"
    assert run(pip[-1], "-c", where, env=environment, cwd=tmp_path).stdout.startswith(str(target))
    check_the_board(target / "bin/stream-devig", environment, tmp_path)
