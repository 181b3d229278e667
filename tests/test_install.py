"""Installs the package from a wheel and from a git URL, and runs the demo outside the checkout."""

import os
import re
import shutil
import signal
import site
import subprocess
import sysconfig
import threading
import venv
import zipfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.shared_data import skip_unless

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("WORDGRAFT_")
}
DEMO_TIMEOUT_SECONDS = 600


def run_command(*command, cwd):
    """Run `command`, assert that it succeeds and return its stdout."""
    result = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new git repository with the working tree, including uncommitted files, as one commit."""
    skip_unless(shutil.which("uv") and (CHECKOUT / ".git").exists(), "needs uv and a git checkout")
    directory = tmp_path_factory.mktemp("repository")
    list_options = "-z", "--cached", "--others", "--exclude-standard"
    for name in run_command("git", "ls-files", *list_options, cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, directory / name)
    settings = "user.name=test", "user.email=test@example.com", "commit.gpgsign=false"
    commit_options = [argument for setting in settings for argument in ("-c", setting)]
    run_command("git", "init", cwd=directory)
    run_command("git", "add", ".", cwd=directory)
    run_command("git", *commit_options, "commit", "-m", "Copy", cwd=directory)
    return directory


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """The path of a wheel built from `repository`."""
    output_directory = tmp_path_factory.mktemp("wheel")
    run_command("uv", "build", "--wheel", "--out-dir", output_directory, cwd=repository)
    return next(output_directory.glob("*.whl"))


def install_package(source, venv_directory):
    """Install `source` in a new virtual environment and return the `wordgraft` executable's path.

    The dependencies are imported from the current environment rather than installed.
    """
    venv.create(venv_directory, clear=True, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": venv_directory, "platbase": venv_directory})
    # Nested .pth files are not processed, so this does not expose the editable install.
    Path(paths["purelib"], "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    python = Path(paths["scripts"], "python")
    install_options = "--no-deps", "--link-mode=copy", "--python", python
    run_command("uv", "pip", "install", *install_options, source, cwd=venv_directory)

    script = "import wordgraft.core as core; print(core.__file__)"
    module_path = Path(run_command(python, "-c", script, cwd=venv_directory))
    assert module_path.is_relative_to(venv_directory)
    # Numba's cache is keyed by path and mtime, so a fixed mtime lets a reinstall reuse it.
    for path in Path(paths["purelib"], "wordgraft").rglob("*.py"):
        os.utime(path, (0, 0))
    return Path(paths["scripts"], "wordgraft")


@contextmanager
def run_demo(executable, directory):
    """Yield the demo's URL and its output before it. On exit, assert that SIGINT stops it."""
    command = [executable, "demo", "--port", "0"]
    environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(directory / "kernels")}
    with subprocess.Popen(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        watchdog = threading.Timer(DEMO_TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            output, url_match = "", None
            for line in process.stdout:
                if url_match := re.match(r"Still serving at (\S+);", line):
                    break
                output += line
            assert url_match, output
            yield url_match[1], output
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            watchdog.cancel()
            process.kill()


def test_wheel_contains_every_source_file(repository, wheel):
    names = run_command("git", "ls-files", "core", "service", "migrations", cwd=repository).split()
    assert {f"wordgraft/{name}" for name in names} <= set(zipfile.ZipFile(wheel).namelist())


def test_demo_output_matches_between_wheel_and_git_installs(repository, wheel, tmp_path):
    executable = install_package(wheel, tmp_path / "venv")
    with run_demo(executable, tmp_path) as (url, wheel_output):
        neighbors_before, neighbors_after = re.findall(r"chebyshev {2,}(.*)", wheel_output)
        assert neighbors_before == "(unknown)"
        assert {"hermite", "legendre", "laguerre", "polynomial"} & set(neighbors_after.split(", "))
        assert re.search(r"tree: +[\d,]+ nodes kept, [1-9]\d* added.* grafted", wheel_output)
        assert "<title>Wordgraft" in httpx.get(url, trust_env=False).text

    executable = install_package(f"git+{repository.as_uri()}", tmp_path / "venv")
    with run_demo(executable, tmp_path) as (url, git_output):
        assert git_output == wheel_output
        assert "demo" in run_command(executable, "models", "--url", url, cwd=tmp_path)
