"""The git commit of the code that is running, which each cell records."""

import subprocess
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def source_commit(package: Path = PACKAGE) -> str | None:
    """Return the commit whose files `package` holds, or None if no commit is known to hold them.

    That is so for an installed copy, and for a checkout with changed or new files in the package.
    """

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(package), *arguments]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()

    try:
        # An installed copy may lie in an ignored folder of some other repository.
        git("ls-files", "--error-unmatch", "__init__.py")
        changed = git("status", "--porcelain", "--untracked-files=normal", ".")
        return None if changed else git("rev-parse", "HEAD")
    except (OSError, subprocess.CalledProcessError):
        return None
