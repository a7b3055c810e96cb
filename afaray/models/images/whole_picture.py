"""The backbone's view of a photograph as a whole, which sees the shapes that single patches cannot."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.models.images.patch_book import book_of
from afaray.models.training import fit
from afaray.problem import Problem, Rows

FEWEST_SHARE = 0.5
"""Of the patches. A pass costs as much as all of a picture's patches do, and makes little of a few."""

_TRAINING_PICTURES = 1500
_VALIDATION_PICTURES = 400
_RIDGE = 1.0


class WholePicture(nn.Module):
    """A linear head on the backbone's features of a picture whose unseen patches are grey.

    Its say against the patches' logits is learnt on validation rows, and changes with the share that is seen.
    """

    centre: Tensor
    head: Tensor
    blend: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        assert problem.image is not None
        self._shape, self._unmasker, self._network = problem.image.shape, problem.unmasker, book_of(problem).network
        self.register_buffer("centre", torch.zeros(self._network.width()))
        self.register_buffer("head", torch.zeros(self._network.width(), problem.n_classes))
        # [least seen or all, patches or whole]
        self.register_buffer("blend", torch.tensor([[1.0, 0.0], [1.0, 0.0]]))

    def refined(self, logits: Tensor, values: Tensor, bought: Tensor) -> Tensor:
        """The patches' `logits`, joined by the head's in the rows that hold enough. `values` are NaN where unseen."""
        shares = bought.float().mean(1)
        enough = (shares >= FEWEST_SHARE).nonzero()[:, 0]
        # A patch's number cannot be put back into a picture.
        if not len(enough) or values.shape[1] == bought.shape[1]:
            return logits
        whole = (torch.cat([self._features(values[row]) for row in enough]) - self.centre) @ self.head
        return logits.index_put((enough,), _blended(self.blend, logits[enough], whole, shares[enough]))

    def fit_head(self, train: Rows, generator: torch.Generator) -> None:
        """Ridge regression on one masked view of each picture."""
        rows, _, features = self._views(train, _TRAINING_PICTURES, generator)
        self.centre.copy_(features.mean(0))
        centred = (features - self.centre).double()
        products = centred.T @ centred
        targets = functional.one_hot(train.labels[rows], self.head.shape[1]).double()
        ridge = _RIDGE * products.diagonal().mean().clamp(min=1e-12) * torch.eye(len(products))
        self.head.copy_(torch.linalg.solve(products + ridge, centred.T @ targets))

    def fit_blend(
        self, validation: Rows, patch_logits: Callable[[Tensor, Tensor], Tensor], generator: torch.Generator
    ) -> None:
        """`patch_logits(rows, shown)` is the prediction from patches alone for those validation rows."""
        rows, shown, features = self._views(validation, _VALIDATION_PICTURES, generator)
        with torch.no_grad():
            logits, whole = patch_logits(rows, shown), (features - self.centre) @ self.head
        model = nn.ParameterList([self.blend.clone()])

        def loss() -> Tensor:
            blended = _blended(model[0], logits, whole, shown.float().mean(1))
            # A little smoothing keeps the blend finite where every validation picture is right.
            return functional.cross_entropy(blended, validation.labels[rows], label_smoothing=1 / (len(rows) + 1))

        fit(model, lambda _: loss(), lambda: float(loss()), steps=300, learning_rate=0.2, weight_decay=0.0)
        self.blend.copy_(model[0].detach())

    def _views(self, rows: Rows, most: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Some rows' indices, a large random share of each one's patches, and the features of what those show."""
        index = torch.arange(min(len(rows), most))
        shares = FEWEST_SHARE + 1.3 * (1 - FEWEST_SHARE) * torch.rand(len(index), 1, generator=generator)
        shown = rows.available[index] & (torch.rand(rows.available[index].shape, generator=generator) < shares)
        features = [self._features(self._unmasker.reveal(rows.values[row], shown[row])) for row in index]
        return index, shown, torch.cat(features)

    def _features(self, pixels: Tensor) -> Tensor:
        """Of one picture at a time, so that they do not depend on which other rows hold enough."""
        return functional.normalize(self._network.features(pixels.view(1, *self._shape)).sqrt())


def _blended(blend: Tensor, patches: Tensor, whole: Tensor, shares: Tensor) -> Tensor:
    progress = ((shares - FEWEST_SHARE) / (1 - FEWEST_SHARE)).clamp(min=0)
    weights = torch.lerp(blend[0], blend[1], progress[:, None])
    return weights[:, :1] * patches + weights[:, 1:] * whole
