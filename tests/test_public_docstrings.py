import doctest
import inspect
import re
import shutil

import api_reference
import pytest
import torch
from PIL import Image

import labelsift
from labelsift import nn, noise

PUBLIC = dict(api_reference.public())
WITH_EXAMPLES = [name for name, item in PUBLIC.items() if ">>>" in item.__doc__]


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_described(name):
    docstring = inspect.cleandoc(PUBLIC[name].__doc__)
    described = re.findall(r"^(\w+) : .+\n +\S", docstring, re.MULTILINE)
    assert {argument.name for argument in api_reference.arguments(PUBLIC[name])} <= set(described)


def test_every_public_function_has_an_example():
    functions = {n for n, item in PUBLIC.items() if "labelsift" in n and inspect.isfunction(item)}
    assert "labelsift.fit" in functions
    assert functions <= set(WITH_EXAMPLES)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs_as_shown(name, colours, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which holds "photos" and "run"
    if name == "labelsift.fit":
        shutil.rmtree(run.path)
    names = {"labelsift": labelsift, "nn": nn, "noise": noise, "torch": torch, "Image": Image}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_reference_is_current():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.page()
