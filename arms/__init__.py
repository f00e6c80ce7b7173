"""The catalogue of problem files, installed as `pmca_sdp.arms`."""
