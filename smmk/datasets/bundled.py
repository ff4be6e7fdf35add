"""Real data sets. data/README.md gives their sources, licences and how they are built."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from smmk.data.checks import one_of


def _read(name: str) -> Bunch:
    with (files(__package__) / f"{name}.npz").open("rb") as stream, np.load(stream) as arrays:
        return Bunch(**arrays)


def _subset(data: Bunch, subset: str) -> Bunch:
    if one_of("all", "train", "test")(subset, "subset") != "all":
        kept = data.train == (subset == "train")
        data.update({name: data[name][kept] for name in data if not name.endswith("_names")})
    return data


def _matrices(data: Bunch, return_X_y: bool, as_frames: bool) -> Any:
    data.X = data.X.astype(float)
    if as_frames:
        data.X = [pd.DataFrame(matrix, data.row_names, data.column_names) for matrix in data.X]
    return (data.X, data.y) if return_X_y else data


def load_covid_serology(*, return_X_y: bool = False, as_frames: bool = False) -> Any:
    """Antibody responses of COVID-19 patients: 6 antigens by 11 receptors, for 270 blood samples.

    `y` is 1 for deceased and 0 for severe. The data are from Zohar et al. (2020), as
    standardised by Tan et al. (2021). The source has no patient identifiers, so repeated samples
    cannot be grouped, and held-out scores may be optimistic for new patients.

    Returns a Bunch of `X`, `y`, `row_names`, `column_names` and `target_names`, or (X, y). With
    `as_frames`, X is a list of DataFrames, whose names reach summaries and plots.
    """
    return _matrices(_read("covid_serology"), return_X_y, as_frames)


def load_landsat(*, subset: str = "all", return_X_y: bool = False, as_frames: bool = False) -> Any:
    """Satellite patches: 4 spectral bands by 9 pixels, labelled with one of six kinds of land.

    `subset` is "train" (4,435 patches), "test" (2,000) or "all". The data are UCI's Statlog
    (Landsat Satellite), donated by Ashwin Srinivasan. Returns a Bunch of `X`, `y`, `train`
    (a mask), `row_names` and `column_names`, or (X, y).
    """
    return _matrices(_subset(_read("landsat"), subset), return_X_y, as_frames)


def load_japanese_vowels(
    *, subset: str = "all", return_X_y: bool = False, as_frames: bool = False
) -> Any:
    """Nine men saying /ae/: 12 cepstral coefficients by 29 frames, labelled with the speaker.

    An utterance has from 7 to 29 frames, and its last one is repeated to fill the matrix.
    `subset` is "train" (270 utterances), "test" (370) or "all". The data are UCI's Japanese
    Vowels, by Mineichi Kudo, Jun Toyama and Masaru Shimbo. Returns a Bunch of `X`, `y`,
    `lengths`, `train` (a mask), `row_names` and `column_names`, or (X, y).
    """
    return _matrices(_subset(_read("japanese_vowels"), subset), return_X_y, as_frames)


def load_liver() -> Bunch:
    """Follow-up of 312 patients with primary biliary cirrhosis, from a trial at the Mayo Clinic.

    Returns a Bunch of two DataFrames. `visits` is long, with a line for each of 1,945 visits: the
    patient's `id`, the `day` since enrolment, and seven blood tests, some missing. `patients` has
    each one's `age`, `sex`, days of `follow_up` and `status` at its end: "censored", "transplant"
    or "death". The data are `pbcseq` of the R package survival (Murtaugh et al., 1994).
    """
    data = _read("liver")
    tests = pd.DataFrame(data["values"], columns=data.markers)
    visits = pd.DataFrame({"id": data.id, "day": data.day}).join(tests)
    columns = {name: data[name] for name in ("age", "sex", "follow_up", "status")}
    return Bunch(visits=visits, patients=pd.DataFrame(columns, pd.Index(data.patient, name="id")))


def load_senate() -> Bunch:
    """Roll calls of the 109th US Senate (2005-2006), compiled by Keith Poole and Jeff Lewis.

    Returns a Bunch of `Y`, a DataFrame of 102 voters by 645 votes (1 yea, 0 nay, NaN no vote),
    and the Series `party` and `state`. The first row holds the President's announced positions.
    """
    data = _read("senate")
    Y = pd.DataFrame(np.where(data.Y < 0, np.nan, data.Y), data.row_names, data.column_names)
    return Bunch(Y=Y, party=pd.Series(data.party, Y.index), state=pd.Series(data.state, Y.index))
