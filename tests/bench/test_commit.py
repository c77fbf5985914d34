import shutil
import subprocess

import pytest

from labelsift.bench import runner
from labelsift.bench.commit import source_commit

needs_git = pytest.mark.skipif(shutil.which("git") is None, reason="git is not on the PATH")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


@pytest.fixture
def package(tmp_path):
    for folder in ("package", "ignored"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "__init__.py").write_text("")
    (tmp_path / ".gitignore").write_text("ignored\n")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        git(tmp_path, *arguments)
    return tmp_path / "package"


@needs_git
def test_a_clean_package_has_its_commit_whatever_lies_beside_it(package):
    (package.parent / "results.csv").write_text("")
    assert source_commit(package) == git(package, "rev-parse", "HEAD")


@needs_git
@pytest.mark.parametrize("file", ["__init__.py", "new.py"])
def test_a_changed_package_has_none(package, file):
    (package / file).write_text("LIMIT = 1\n")
    assert source_commit(package) is None


@needs_git
def test_a_copy_installed_inside_another_repository_has_none(package):
    assert source_commit(package.parent / "ignored") is None


def test_without_git_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert source_commit() is None


def test_the_cell_and_the_page_name_the_commit(bench, stored, data, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "source_commit", lambda: "abc123")
    bench("a2nl-table1a", data=data, out=tmp_path, method="cross-entropy")
    assert {cell["commit"] for cell in stored(tmp_path).values()} == {"abc123"}
    assert "- Commit: abc123\n" in (tmp_path / "a2nl-table1a-smoke.md").read_text("utf-8")
