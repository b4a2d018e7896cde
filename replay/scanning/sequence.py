"""Scans by the LSTM autoencoder."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
import polars as pl

from oddlot._detectors.sequence.series import attention_divergences, training_ends
from oddlot._detectors.state import Array, UnreadableStateError
from oddlot._monitor.errors import OddlotError
from oddlot._replay.scanning.job import Job, Result
from oddlot._replay.writing import check_writable, replacing

if TYPE_CHECKING:
    from oddlot._detectors.sequence.autoencoder import Autoencoder

FEWEST_WINDOWS = 10
MOST_ROWS = 500_000
_FORMS = ("as it is", "by its steps, because it wanders", "by its log returns, because it wanders")


def scan_sequence(job: Job) -> Result:
    if not all(map(find_spec, ("jax", "equinox", "optax"))):
        raise OddlotError("lstm needs the extra `sequence`. In oddlot's folder, run: pip install '.[sequence]'")
    if job.frame.height > MOST_ROWS:
        raise OddlotError(f"lstm takes at most {MOST_ROWS:,} rows. Total them by minute or by day, or scan a part.")
    options = job.options
    if options.save_model:
        check_writable(options.save_model)
    model, note = (_load(options.model, job.names), f"The model is {options.model}.") if options.model else _train(job)
    if options.save_model:
        with replacing(options.save_model) as file:
            np.savez(file, allow_pickle=False, fields=np.array(job.names), **model.snapshot())
    scores = model.score(job.points(model.window))
    threshold = model.threshold if options.threshold is None else options.threshold
    score, scored = job.by_row(scores.score), ~np.isnan(scores.score)
    forms = [f"{name} is modelled {_FORMS[form]}." for name, form in zip(job.names, model.scaling.form, strict=True)]
    losses = pl.DataFrame(model.losses, ["loss", "held_out_loss"], orient="row").with_row_index("epoch", 1)
    tables = {"training": losses} | _attention_tables(scores.attention[scored], scores.score[scored] > threshold)
    arrays = {name: job.by_row(getattr(scores, name)) for name in ("errors", "attention", "latent")}
    return Result(score, score > threshold, threshold, [*forms, note], tables, arrays)


def _train(job: Job) -> "tuple[Autoencoder, str]":
    from oddlot._detectors.sequence.autoencoder import Autoencoder

    options = job.options
    series = job.points(FEWEST_WINDOWS * options.window)
    model = Autoencoder.train(series, options.window, options.epochs, options.classic, options.seed, options.progress)
    fitted, held_out = training_ends(len(series), options.window, not options.classic)
    first, last = fitted[0] - options.window + 2, fitted[-1] + 1
    return model, (
        f"Of {len(series):,} complete rows in time order, the model was fitted to rows {first:,} to {last:,}, "
        f"and checked on the next {held_out[-1] - fitted[-1]:,}."
    )


def _load(path: Path | str, names: list[str]) -> "Autoencoder":
    from oddlot._detectors.sequence.autoencoder import Autoencoder

    try:
        with np.load(path, allow_pickle=False) as state:
            model, trained_on = Autoencoder.restored(state), state["fields"].tolist()
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, UnreadableStateError) as error:
        reason = error if isinstance(error, UnreadableStateError) else getattr(error, "strerror", None)
        raise OddlotError(
            f"Cannot load the model {path}: {reason or 'it is not one'}. Name a file that `save_model` wrote."
        ) from None
    if trained_on != names:
        raise OddlotError(f"The model {path} was trained on {', '.join(trained_on)}. Give those as the values.")
    return model


def _attention_tables(attention: Array, anomalous: Array) -> dict[str, pl.DataFrame]:
    steps = np.arange(1, attention.shape[1] + 1)
    kinds = {"anomalous": attention[anomalous], "ordinary": attention[~anomalous]}
    means = {kind: rows.mean(axis=0, dtype=float) if len(rows) else steps * np.nan for kind, rows in kinds.items()}
    divergences = attention_divergences(attention, anomalous).items()
    return {
        "attention": pl.DataFrame({"step": steps} | means).fill_nan(None),
        "divergence": pl.DataFrame(list(divergences), {"comparison": pl.String, "kl": pl.Float64}, orient="row"),
    }
