"""A finished run, as programs see it."""

import html
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from labelsift.errors import LabelsiftError
from labelsift.files import Place, path_of
from labelsift.progress import showing
from labelsift.runs.folder import RunFolder
from labelsift.runs.results import SAMPLE_COLUMNS, TEST_COLUMNS

if TYPE_CHECKING:
    from labelsift.inference.stored_model import LoadedModel
    from labelsift.report.gallery import Gallery

FORMATS = ("folder", "csv", "onnx", "label-studio", "fiftyone")


class Run:
    """A finished run, as `fit` and `load` return it. Its files are read when they are needed.

    Parameters
    ----------
    path : path
        The folder that `fit` wrote.

    Examples
    --------
    >>> run = labelsift.Run("run")
    >>> run.figures["label"]["counts"]["clean"] == sum(run.samples["verdict"] == "clean")
    True
    """

    def __init__(self, path: Place) -> None:
        self._folder = RunFolder(path_of(path, "path").absolute())
        self._folder.record()
        self._model: LoadedModel | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_model": None}  # a loaded model cannot be pickled

    def _repr_html_(self) -> str:
        from labelsift.report.summary import summary

        return f"<pre>{html.escape(summary(self.path))}</pre>"

    def _loaded(self, device: str) -> "LoadedModel":
        from labelsift.inference.stored_model import LoadedModel

        if not (self._model and self._model.is_current(device)):
            self._model = LoadedModel(self._folder, device)
        return self._model

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def path(self) -> Path:
        """The run folder."""
        return self._folder.path

    @property
    def classes(self) -> dict[str, list[str]]:
        """The class names of each attribute. Class folders have the one attribute "label"."""
        return self._folder.record().classes

    @property
    def figures(self) -> dict[str, dict[str, Any]]:
        """The counts and accuracies of each attribute, as in run.json."""
        return {name: asdict(own) for name, own in self._folder.record().figures.items()}

    @property
    def samples(self) -> pd.DataFrame:
        """The rows of samples.csv: a verdict for each image and attribute, most doubtful first."""
        return self._folder.results().samples[SAMPLE_COLUMNS]

    @property
    def test_samples(self) -> pd.DataFrame:
        """The rows of test_samples.csv: verdicts and predictions on the test split, if any."""
        self._folder.require_format_2("verdicts on its test split")
        return self._folder.results().test_samples[TEST_COLUMNS]

    @property
    def features(self) -> np.ndarray:
        """The features that the labels were judged on, in the order of the rows of `samples`."""
        return self._folder.array("features")[self._folder.results().samples["image"]]

    @property
    def probabilities(self) -> pd.DataFrame:
        """Out-of-fold probabilities, by class, in the order of the rows of `samples`."""
        from labelsift.runs.probabilities import probabilities

        return probabilities(self._folder)

    @property
    def skipped(self) -> pd.DataFrame:
        """The rows of skipped.csv: each file or row that could not be used, and why."""
        return self._folder.results().skipped

    def show(
        self,
        rows: Any = None,
        *,
        label: str | None = None,
        verdict: str | None = None,
        attribute: str | None = None,
        limit: int = 24,
        images: Place | None = None,
    ) -> "Gallery":
        """Show images with their verdicts in a notebook, most doubtful first.

        Parameters
        ----------
        rows : DataFrame, list of row numbers or paths, or boolean mask, optional
            Rows of `samples`, in the order to show them.
        label : str, optional
            Only images with this given label.
        verdict : {"clean", "mislabeled", "out_of_set", "unlabeled", "flagged"}, optional
            Only images with this verdict.
        attribute : str, optional
            Only the rows of this attribute.
        limit : int, default 24
            The most images to show.
        images : path, optional
            Where the images are, if they have moved since the fit.

        Returns
        -------
        object
            A notebook displays it through its `_repr_html_`.

        Examples
        --------
        >>> gallery = labelsift.load("run").show(verdict="mislabeled", limit=2)
        >>> gallery._repr_html_().count("<img")
        2
        """
        from labelsift.report.gallery import Gallery, chosen_rows

        results = self._folder.results()
        store = self._folder.images(results, None if images is None else path_of(images, "images"))
        return Gallery(chosen_rows(results, rows, label, verdict, attribute), store, limit)

    def check(
        self,
        data: Any,
        *,
        labels: Place | pd.DataFrame | None = None,
        path_column: str | None = None,
        label_column: str | Sequence[str] | None = None,
        group_column: str | None = None,
        unlabeled: str | Sequence[str] | None = None,
        features: Any = None,
        max_noise: float | None = None,
        device: str = "auto",
        progress: bool = True,
    ) -> pd.DataFrame:
        """Judge new labelled images against this run, which stays as it is.

        Parameters
        ----------
        data : path, DataFrame or dataset
            As for `fit`.
        labels : path or DataFrame, optional
            A label table for the images in `data`.
        path_column : str, optional
            The column that names the images.
        label_column : str or list of str, optional
            The column of the labels, for each of the run's attributes.
        group_column : str, optional
            A column that marks related images, and so holds no labels.
        unlabeled : str or list of str, optional
            Labels that mean "no label". By default, those of the run.
        features : array of shape (rows, d), optional
            For a run on your own features: those of the rows of the DataFrame `data`.
        max_noise : float, optional
            Raise `LabelsiftError` if a larger share of the judged labels is flagged.
        device : str, default "auto"
            "cpu", "cuda", "cuda:N" or "mps".
        progress : bool, default True
            Show progress and notes on stderr.

        Returns
        -------
        DataFrame
            The columns of `samples`.

        Examples
        --------
        >>> batch = labelsift.load("run").check("photos")
        >>> sorted(set(batch["verdict"]))
        ['clean', 'mislabeled']
        """
        from labelsift.inference.check import check, check_limit, excess
        from labelsift.models.hardware import explaining_memory_errors

        check_limit(max_noise)
        self._folder.require_format_2("what `check` needs")
        options = {
            "path_column": path_column,
            "label_columns": label_column,
            "group_column": group_column,
            "unlabeled": unlabeled,
        }
        with showing(progress), explaining_memory_errors():
            samples = check(
                self._folder, self._loaded(str(device)), data, labels, options, features
            )
        if message := excess(samples, max_noise):
            raise LabelsiftError(message)
        return samples

    def predict(
        self,
        images: Any = None,
        *,
        features: Any = None,
        top_k: int = 1,
        allow_unknown: bool = False,
        device: str = "auto",
        progress: bool = True,
    ) -> pd.DataFrame:
        """Classify new images. The model stays loaded for the next call.

        Parameters
        ----------
        images : path, PIL image, array, bytes, or a list of them
            Folders, image files, or images in memory, whose `path` is then their position. Files
            that cannot be read are named on stderr and left out.
        features : array of shape (rows, d), optional
            In place of `images`, for a run on your own features.
        top_k : int, default 1
            How many classes to name for each image.
        allow_unknown : bool, default False
            Answer "unknown" where `p_out_of_set` is above 0.5.
        device : str, default "auto"
            "cpu", "cuda", "cuda:N" or "mps".
        progress : bool, default True
            Show progress and notes on stderr.

        Returns
        -------
        DataFrame
            A row for each image and attribute, as `labelsift predict` writes them.

        Examples
        --------
        >>> predictions = labelsift.load("run").predict("photos/red", top_k=2)
        >>> predictions["prediction"].mode()[0]
        'red'
        """
        from labelsift.inference.predict import predict
        from labelsift.models.hardware import explaining_memory_errors

        with showing(progress), explaining_memory_errors():
            return predict(self._loaded(str(device)), images, features, top_k, allow_unknown)

    def export(
        self,
        out: Place,
        *,
        format: str,
        mislabeled: str = "relabel",
        min_confidence: float = 0.0,
        only_reviewed: bool = False,
        drop_copies: bool = False,
        with_test: bool = False,
        attribute: str | None = None,
        link: bool = False,
        images: Place | None = None,
        overwrite: bool = False,
        progress: bool = True,
    ) -> None:
        """Write the cleaned data or the model. Review decisions overrule verdicts.

        Parameters
        ----------
        out : path
            The file or folder to write.
        format : {"folder", "csv", "onnx", "label-studio", "fiftyone"}
            Class folders, a label table, or the model; or the open flags, for one of those tools.
        mislabeled : {"relabel", "drop"}, default "relabel"
            What becomes of a mislabeled image. Outsiders are always dropped.
        min_confidence : float, default 0
            Act only on verdicts that are at least this probable.
        only_reviewed : bool, default False
            Act on people's decisions alone, and on no verdict.
        drop_copies : bool, default False
            Keep one file of each picture, and in training none that the test split has.
        with_test : bool, default False
            Write the test split too, apart from the training split.
        attribute : str, optional
            Export only this attribute. Class folders need one where the run has several.
        link : bool, default False
            Write symbolic links in place of copies.
        images : path, optional
            Where the images are, if they have moved since the fit.
        overwrite : bool, default False
            Replace a file at `out`. A folder is never replaced.
        progress : bool, default True
            Show progress and notes on stderr.

        Examples
        --------
        >>> labelsift.load("run").export("cleaned.csv", format="csv", min_confidence=0.9)
        """
        from labelsift.export import cleaning, datasets, flags

        if format not in FORMATS:
            raise LabelsiftError(f"Unknown format {format!r}. Use one of {', '.join(FORMATS)}.")
        run, target = self._folder, path_of(out, "out")
        with showing(progress):
            if format == "onnx":
                from labelsift.export.onnx_model import write_onnx

                return write_onnx(run, target, overwrite)
            moved_to = None if images is None else path_of(images, "images")
            options = cleaning.Cleaning(
                mislabeled,
                min_confidence,
                only_reviewed,
                drop_copies,
                with_test,
                attribute,
                moved_to,
            )
            results = run.results()
            if format in ("label-studio", "fiftyone"):
                return flags.write_flags(run, results, options, format, target, link, overwrite)
            splits = cleaning.clean(run, results, options, needs_images=format == "folder")
            if format == "folder":
                return datasets.write_folder(run, splits, target, link)
            group_column = results.record.settings.get("group_column")
            return datasets.write_tables(run, splits, group_column, target, overwrite)


def load(run: Place) -> Run:
    """Open a run of this or any earlier release.

    Parameters
    ----------
    run : path
        The folder that `fit` wrote.

    Returns
    -------
    Run

    Examples
    --------
    >>> list(labelsift.load("run").classes)
    ['label']
    """
    return Run(run)
