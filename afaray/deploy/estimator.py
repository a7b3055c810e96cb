"""A policy and its classifier as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from afaray.data.dataset import Dataset
from afaray.data.opening import LabelledFrame, open_dataset
from afaray.data.options import Options, TableKeys
from afaray.data.profile import listed
from afaray.data.reading.frames import aligned
from afaray.data.reading.text import Spellings, tidy
from afaray.data.validation import validated
from afaray.deploy.advice import Advice
from afaray.deploy.exported import ExportedPolicy, decisions_to_score
from afaray.deploy.header import Reading
from afaray.deploy.training import build_method, hold_out, resolve_budget, train_policy
from afaray.errors import InputError
from afaray.metrics import REFER, REFER_NAME
from afaray.problem.streams import exclusive

_SPEC_KEYS = (
    "costs",
    "default_cost",
    "discounts",
    "groups",
    "known",
    "drop",
    "trust",
    "empty",
    "horizon",
    "error_costs",
    "require",
    "stop_when",
    "always",
    "requires",
    "max_rounds",
    "delayed",
)


class AcquisitionClassifier(ClassifierMixin, BaseEstimator):
    """Learns which columns of a row to buy under a budget, and predicts from those alone.

    Parameters
    ----------
    method : str or type
        A built-in method's name, or a subclass of `afaray.Method`.
    budget : float or str
        The most that a row may spend: a number, a share such as "25%", or "all". With neither a budget nor an alpha it
        is half the price of everything.
    costs : dict, list or path
        Prices by column or group, a price for each column in order, or a price list's path. By default all are 1.
    alpha : float
        The loss that one unit of cost is worth. With it the policy decides when to stop.
    params, completion : Any
        As in a method's entry in a spec.
    default_cost, discounts, groups, known, categorical, split_by, drop, trust : Any
        As in a data set's entry in a spec. The columns of an array are called x0, x1 and so on.
    verbatim, empty_values, empty, horizon, positive, error_costs : Any
        As in a data set's entry in a spec.
    require, stop_when, always, requires, max_rounds, delayed : Any
        The rules of the house, as in a data set's entry in a spec.
    judge : str, estimator or type
        "auto", "network", "trees", "linear", a scikit-learn classifier, or a subclass of `afaray.Predictor`.
    classifier : str
        "judge" or "own". By default a panel method's own, and otherwise the better on validation rows.
    validation_fraction : float
        The share of the rows that is kept out of training, to stop it and to calibrate.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    policy_ : ExportedPolicy
        The trained policy, as `afaray.load_policy` returns one. `policy_.save(file)` exports it.
    classes_, n_features_in_, feature_names_in_
        As in any scikit-learn classifier.
    """

    def __init__(
        self,
        method: Any = "boosted",
        budget: float | str | None = None,
        costs: Any = None,
        *,
        alpha: float | None = None,
        params: Mapping[str, Any] | None = None,
        completion: bool = False,
        default_cost: float | None = None,
        discounts: Any = None,
        groups: Any = None,
        known: Any = None,
        categorical: Any = None,
        verbatim: Any = None,
        empty_values: Any = None,
        split_by: Any = None,
        drop: Any = None,
        trust: Any = None,
        empty: str = "fill",
        horizon: float | None = None,
        positive: Any = None,
        error_costs: Any = None,
        require: Any = None,
        stop_when: Any = None,
        always: Any = None,
        requires: Any = None,
        max_rounds: int | None = None,
        delayed: Any = None,
        judge: Any = "auto",
        classifier: str | None = None,
        validation_fraction: float = 0.25,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.budget = budget
        self.costs = costs
        self.alpha = alpha
        self.params = params
        self.completion = completion
        self.default_cost = default_cost
        self.discounts = discounts
        self.groups = groups
        self.known = known
        self.categorical = categorical
        self.verbatim = verbatim
        self.empty_values = empty_values
        self.split_by = split_by
        self.drop = drop
        self.trust = trust
        self.empty = empty
        self.horizon = horizon
        self.positive = positive
        self.error_costs = error_costs
        self.require = require
        self.stop_when = stop_when
        self.always = always
        self.requires = requires
        self.max_rounds = max_rounds
        self.delayed = delayed
        self.judge = judge
        self.classifier = classifier
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    @exclusive()
    def fit(self, X: Any, y: Any) -> "AcquisitionClassifier":
        """Train the policy and its classifier on the rows `X` and their classes `y`."""
        method = build_method(self.method, _plain(self.params or {}))
        if not (isinstance(self.validation_fraction, float) and 0 < self.validation_fraction < 1):
            raise InputError(f"validation_fraction must lie between 0 and 1, not {self.validation_fraction!r}.")
        frame = self._frame(X, reset=True)
        classes, labels = _encoded(aligned(X, y), frame)
        dataset = self._dataset(frame.reset_index(drop=True), classes, labels)  # an index is no feature
        budget, seed = resolve_budget(dataset.problem, _plain(self.budget), _plain(self.alpha)), self._seed()
        split = hold_out(dataset, self.validation_fraction, seed)
        target = y.name if isinstance(getattr(y, "name", None), str) else None
        reading = Reading.of(dataset, target, None if self.split_by is None else str(self.split_by))
        for caution in dataset.warnings():
            warnings.warn(caution, stacklevel=3)
        contents = train_policy(
            method, dataset, split, seed, budget, self.classifier, self.completion, reading, self.judge
        )
        self.classes_, self.policy_ = classes, ExportedPolicy(contents)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The policy's decision, from what it buys of each row. It is not always the likeliest class.

        Under `stop_when` the array holds objects, and "refer" for each case that stayed open.
        """
        names = self._outcomes(X)["prediction"]
        outcomes = (
            np.array([*self.classes_, REFER_NAME], object) if "stop_when" in self.policy_.rules else self.classes_
        )
        return outcomes[pd.Index(self.policy_.classes).get_indexer(names)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, from what the policy buys of each row."""
        chances = self._outcomes(X)[[f"probability_{name}" for name in self.policy_.classes]].to_numpy()
        return chances / chances.sum(1, keepdims=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Under `empty="fill"`, empty cells that follow the class get drawn values, as in a sweep."""
        frame, y = self._frame(X), column_or_1d(aligned(X, y))
        check_consistent_length(frame, y)
        decisions = decisions_to_score(self.policy_, frame, pd.factorize(y)[0])
        right = (y == self.classes_[decisions]) & (decisions != REFER)
        return float(np.average(right, weights=sample_weight))

    def predict_cost(self, X: Any) -> np.ndarray:
        """What the policy spends on each row."""
        return self._outcomes(X)["total_cost"].to_numpy(copy=True)

    def play(self, X: Any) -> pd.DataFrame:
        """What each row buys, step by step."""
        frame = self._frame(X)
        return self.policy_.play(frame)

    def advise(self, values: Mapping[str, Any] | None = None, *, unavailable: Any = (), free: Any = ()) -> Advice:
        """What to buy next for one case; see `policy_.advise`."""
        check_is_fitted(self, "policy_")
        return self.policy_.advise(values, unavailable=unavailable, free=free)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # Its draws for a row depend on the row's place in the table.
        tags.non_deterministic = self.method == "random"
        return tags

    def _outcomes(self, X: Any) -> pd.DataFrame:
        frame = self._frame(X)
        return self.policy_.predict(frame)

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """`X`, checked as scikit-learn does, under the names that the policy knows."""
        if not reset:
            check_is_fitted(self, "policy_")
        if isinstance(other := nw.from_native(X, pass_through=True), nw.DataFrame) and not isinstance(X, pd.DataFrame):
            X = other.to_pandas()
        if isinstance(X, pd.DataFrame):
            frame = X
        else:
            frame = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False, estimator=self)).infer_objects()
        if frame.empty:
            raise InputError(f"X has shape {frame.shape}. Give at least one row and one column.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._headings = frame.columns
        elif isinstance(X, pd.DataFrame):
            frame = _in_order(frame, self._headings)
        counted = _are_places(self._headings)
        return frame.set_axis([f"x{name}" if counted else str(name) for name in self._headings], axis=1)

    def _dataset(self, frame: pd.DataFrame, classes: np.ndarray, labels: np.ndarray) -> Dataset:
        if nameless := [place for place, name in enumerate(frame.columns) if not tidy(name)]:
            raise InputError(f"column {nameless[0]} of X (counted from 0) has no name. Name it, or leave it out.")
        keys = {key: _plain(getattr(self, key)) for key in _SPEC_KEYS if getattr(self, key) is not None}
        if isinstance(costs := keys.get("costs"), list):
            if len(costs) != frame.shape[1]:
                raise InputError(f"costs has {len(costs)} prices for {frame.shape[1]} columns. Give one for each.")
            keys["costs"] = dict(zip(frame.columns, costs, strict=True))
        if isinstance(costs := keys.get("costs"), dict):
            # A list must give a known column some price, and 0 is the natural one.
            known = Spellings(_as_names(self.known))
            keys["costs"] = {name: price for name, price in costs.items() if price != 0 or str(name) not in known}
        if self.positive is not None:
            keys["positive"] = next((str(name) for name in classes if name == self.positive), str(self.positive))
        try:
            options = validated(Options, keys)
            roles = {key: _as_names(getattr(self, key)) for key in ("categorical", "verbatim", "empty_values")}
            table_keys = validated(TableKeys, roles | {"split_by": _plain(self.split_by)})
            return open_dataset(LabelledFrame(frame, tuple(map(str, classes)), labels), table_keys, options)
        except InputError as error:
            raise InputError(_with_place(error, keys)) from None

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer) and self.random_state >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _are_places(headings: pd.Index) -> bool:
    """As an array's columns are."""
    return bool(headings.equals(pd.RangeIndex(len(headings))))


def _in_order(frame: pd.DataFrame, headings: pd.Index) -> pd.DataFrame:
    """scikit-learn checks only names that are text, and would take columns with numbers for names by position."""
    if frame.columns.equals(headings):
        return frame
    if headings.is_unique and set(frame.columns) == set(headings):
        return frame[headings]
    if _are_places(headings) or _are_places(frame.columns):
        return frame
    unknown = listed([repr(name) for name in frame.columns.difference(headings)])
    raise InputError(f"X has columns that it did not have in fit: {unknown}. Give the same ones.")


def _encoded(y: Any, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    if y is None:
        raise InputError("AcquisitionClassifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    check_consistent_length(frame, y)
    if (unlabelled := pd.isna(y)).any():
        raise InputError(f"y has NaN in row {unlabelled.argmax()}. Leave out the rows that have no class.")
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError("y holds one class only. Give rows of at least two.")
    return classes, labels.astype(np.int64)


def _with_place(error: InputError, keys: Any) -> str:
    """The message after the parameter and the keys in it, without pydantic's names for the forms that it tried."""
    path = list(error.place[:1])
    for key in error.place:
        if isinstance(keys, dict) and key in keys:
            keys = keys[key]
            path += [] if [key] == path else [key]
    return f"{'.'.join(map(str, path))}: {error}" if path else str(error)


def _as_names(value: Any) -> list[str]:
    """From None, one name or several."""
    value = [] if value is None else _plain(value)
    return list(map(str, value if isinstance(value, list | dict) else [value]))


def _plain(value: Any) -> Any:
    """`value` in the types that a spec would give: dicts, lists and Python's own numbers."""
    if isinstance(value, Mapping) or (isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex)):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, PathLike):
        return str(value)
    if pd.api.types.is_list_like(value):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
