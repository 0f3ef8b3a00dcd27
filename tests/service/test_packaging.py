"""The product as it is installed, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.manual import run_calls
from tests.servers import ROOT, free_port, running, shell_for


def wheel(python, folder):
    subprocess.run([python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(python, folder):
    """Of a new repository, which holds the files as they are now, less what git ignores."""
    repository = folder / "repository"
    for name in ("estimators", "service"):
        shutil.copytree(ROOT / name, repository / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", "The project"]):
        subprocess.run([*git, *arguments], check=True)
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin" / "python"


@pytest.mark.system
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_readme(python, source, tmp_path):
    subprocess.run([python, "-m", "pip", "uninstall", "-q", "-y", "estimand"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", source(python, tmp_path)], check=True)
    port = free_port()
    command = [python.with_name("estimand"), "serve", "--port", str(port)]
    with running(command, port, {"ESTIMAND_DATA_DIR": str(tmp_path / "data"), "PYTHONPATH": ""}) as server:
        shell = shell_for(server, tmp_path)
        assert "I(exper^2)" in run_calls(ROOT / "README.md", tmp_path, shell)
        for path, words in (("/v1/examples", "grunfeld"), ("/v1/simulations/presets", "lesson"), ("/", "<html")):
            assert words in shell(f"curl -sSf localhost:8000{path}")
