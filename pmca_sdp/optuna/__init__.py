"""An Optuna sampler that plans trials as a study plans runs. It needs the extra `optuna`."""

from pmca_sdp.optuna.sampler import Sampler

__all__ = ["Sampler"]
