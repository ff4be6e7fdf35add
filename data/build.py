"""Rebuild the bundled data sets from their sources. README.md, beside this file, lists them."""

import subprocess
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from aeon.datasets import load_japanese_vowels
from tensorly.datasets import load_covid19_serology

TARGET = Path(__file__).parent.parent / "smmk" / "datasets"


def from_r(name, package, expression):
    code = f"data({name}, package = '{package}'); write.csv({expression})"
    return pd.read_csv(
        StringIO(subprocess.check_output(["Rscript", "-e", code], text=True)), index_col=0
    )


def covid_serology():
    source = load_covid19_serology()
    status, antigens, receptors = (np.array(ticks, str) for ticks in source.ticks)
    kept = np.isin(status, ["Severe", "Deceased"])
    (TARGET / "covid_serology.LICENSE").write_text(
        "\n".join(line.strip() for line in source.LICENSE.strip().splitlines()) + "\n"
    )
    return {
        "X": source.tensor[kept],
        "y": (status[kept] == "Deceased").astype(int),
        "row_names": antigens,
        "column_names": receptors,
        "target_names": np.array(["Severe", "Deceased"]),
    }


def landsat():
    table = from_r("Satellite", "mlbench", "Satellite")
    by_pixel = table.drop(columns="classes").to_numpy(np.uint8).reshape(-1, 9, 4)
    heights, widths = ("top", "middle", "bottom"), ("left", "centre", "right")
    return {
        "X": by_pixel.swapaxes(1, 2).copy(),
        "y": np.array(table.classes.tolist()),
        "train": np.arange(len(table)) < 4435,
        "row_names": np.array(["green", "red", "infrared 1", "infrared 2"]),
        "column_names": np.array([f"{height} {width}" for height in heights for width in widths]),
    }


def japanese_vowels():
    parts = [load_japanese_vowels(split) for split in ("train", "test")]
    series = [matrix for matrices, _ in parts for matrix in matrices]
    longest = max(matrix.shape[1] for matrix in series)
    padded = [np.pad(one, [(0, 0), (0, longest - one.shape[1])], "edge") for one in series]
    return {
        "X": np.array(padded, np.float32),
        "y": np.concatenate([speakers for _, speakers in parts]).astype(int),
        "lengths": np.array([matrix.shape[1] for matrix in series]),
        "train": np.arange(len(series)) < len(parts[0][1]),
        "row_names": np.array([f"cepstrum {k}" for k in range(1, 13)]),
        "column_names": np.array([f"frame {k}" for k in range(1, longest + 1)]),
    }


def liver():
    table = from_r("pbc", "survival", "pbcseq")
    markers = ["bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime"]
    patients = table.groupby("id").first()
    return {
        "id": table.id.to_numpy(),
        "day": table.day.to_numpy(),
        "values": table[markers].to_numpy(float),
        "markers": np.array(markers),
        "patient": patients.index.to_numpy(),
        "age": patients.age.to_numpy(),
        "sex": np.array(patients.sex.tolist()),
        "follow_up": patients.futime.to_numpy(),
        "status": np.array(["censored", "transplant", "death"])[patients.status],
    }


def senate():
    votes = from_r("s109", "pscl", "s109$votes")
    members = from_r("s109", "pscl", "s109$legis.data")
    return {
        "Y": np.select([votes.isin([1, 2, 3]), votes.isin([4, 5, 6])], [1, 0], -1).astype(np.int8),
        "row_names": np.array(votes.index.tolist()),
        "column_names": np.array(votes.columns.tolist()),
        "party": np.array(members.party.tolist()),
        "state": np.array(members.state.tolist()),
    }


if __name__ == "__main__":
    for build in (covid_serology, japanese_vowels, landsat, liver, senate):
        np.savez_compressed(TARGET / f"{build.__name__}.npz", **build())
