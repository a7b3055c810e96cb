"""Stands in for the shard actors, so that any number of them is quick to try. Sweep tests use the real ones."""


class LocalPool:
    def __init__(self):
        self.workers = []

    def team(self, builders, prepare):
        workers = [build() for build in builders]
        self.workers += workers

        def call(arguments):
            # The last goes first, which shows up any answer that depends on an earlier shard's work.
            return [worker(*own) for worker, own in zip(workers[::-1], arguments[::-1], strict=True)][::-1]

        return call
