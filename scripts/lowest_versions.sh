#!/usr/bin/env bash
# Run the tests with every direct dependency at its declared lower bound. Arguments go to pytest.
# It downloads several gigabytes, so it is no part of .ci/run: run it after changing a bound.
set -euo pipefail
cd "$(dirname "$0")/.."

environment=${ENVIRONMENT:-.venv-lowest}
python3 -m venv "$environment"
"$environment/bin/python" - >"$environment/lowest.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["bench"]:
    print(requirement.partition(",")[0].replace(">=", "=="))
PYTHON
"$environment/bin/pip" install -q --no-compile -c "$environment/lowest.txt" -e '.[test]'
"$environment/bin/pytest" -q -n 2 "$@"
