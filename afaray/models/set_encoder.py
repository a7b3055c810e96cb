"""An order-invariant encoder of the actions that a row holds: Vinyals, Bengio and Kudlur, "Order Matters" (2016)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from afaray.models.encoding import Encoder

_ABSENT = -1e9
# Each input may become a whole memory, so wide rows go through a few at a time.
_CELLS_PER_PASS = 1 << 18


class SetEncoder(nn.Module):
    """Reads each held action into a memory, then attends to the memories for some rounds of an LSTM.

    The known columns are one more element, which every row holds; so no set is empty. Work grows with what is
    held, not with the number of actions.
    """

    def __init__(self, encoder: Encoder, width: int, rounds: int) -> None:
        super().__init__()
        self.n_outputs = width * (3 if rounds else 1)
        self._rounds = rounds
        self._n_scores = encoder.n_scores
        self._element_of_score = encoder.action_of_score
        self.value_weights = nn.Parameter(0.3 * torch.randn(encoder.n_scores, width))
        self.identities = nn.Parameter(0.3 * torch.randn(encoder.n_actions + 1, width))
        self.read = nn.Linear(width, width)
        self.process = nn.LSTMCell(width, width) if rounds else None

    def forward(self, inputs: Tensor) -> Tensor:
        """[rows, n_outputs] from the masked inputs of `encoder`: the memories' sum, the last query and its answer."""
        return torch.cat([self._encode(part) for part in inputs.split(max(1, _CELLS_PER_PASS // inputs.shape[1]))])

    def _encode(self, inputs: Tensor) -> Tensor:
        memories, present = self._memories(inputs)
        total = memories.sum(1)
        if self.process is None:
            return total
        absent = torch.where(present, 0.0, _ABSENT)
        answer, state = total, (torch.zeros_like(total), torch.zeros_like(total))
        for _ in range(self._rounds):
            state = self.process(answer, state)
            attention = ((memories * state[0][:, None]).sum(2) + absent).softmax(1)
            answer = (attention[:, :, None] * memories).sum(1)
        return torch.cat([total, state[0], answer], 1)

    def _memories(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, places, width], padded with zeros, and [rows, places]: which places are filled."""
        scores = inputs[:, : self._n_scores]
        held = functional.pad(inputs[:, self._n_scores :], (0, 1), value=1.0) > 0
        element = held.nonzero()[:, 1]
        sizes = held.sum(1)
        number = held.flatten().cumsum(0).view_as(held) - 1

        # An unseen score is 0, so these all belong to held elements.
        score_row, score = scores.nonzero(as_tuple=True)
        terms = self.value_weights.index_select(0, score) * scores[score_row, score][:, None]
        owners = number[score_row, self._element_of_score[score]]
        memories = self.read(self.identities.index_select(0, element).index_add_(0, owners, terms).relu_())

        present = torch.arange(int(sizes.max())) < sizes[:, None]
        padded = memories.new_zeros(present.numel(), memories.shape[1])
        padded.index_copy_(0, present.flatten().nonzero()[:, 0], memories)
        return padded.view(*present.shape, -1), present
