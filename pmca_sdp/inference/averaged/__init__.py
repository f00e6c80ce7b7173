"""A question under averaged models, which have no certificate. All of it is an estimate."""
