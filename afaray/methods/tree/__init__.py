"""A flow chart that is the policy: a small tree whose nodes order tests and whose leaves decide."""

from afaray.methods.tree.method import Tree

__all__ = ["Tree"]
