"""A factor of our own, which enters the model as its square root."""

import numpy as np

from pmca_sdp.problem.factors import Factor


class Root(Factor):
    def encode(self, values):
        return np.sqrt(values)[..., None]

    def decode(self, columns):
        return columns[..., 0] ** 2
