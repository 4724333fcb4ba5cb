"""The poller in this process, on a clock that the test moves."""

import asyncio
import random
from itertools import pairwise

import pytest

from exporter.config.loading import load_config
from exporter.config.principals import Roster
from exporter.ledger.book import Ledger
from exporter.model import moments
from exporter.polling import jobs, poller, turns, workers
from exporter.polling.poller import Poller
from tests import ledgers


class Drive:
    """Stands in for the poller's `time` module, and ticks it once for each simulated second."""

    def __init__(self, upstream, config):
        self.now, self.upstream, self.config = 0.0, upstream, config
        self.ledger = Ledger(config.settings, ledgers.at(0))
        self.sent = []

    def monotonic(self):
        return self.now

    def time(self):
        return self.now

    def start(self):
        self.poller = Poller(self.ledger, lambda *_: None)
        self.ledger.follow(self.config.settings, Roster().scan(self.config).principals, ledgers.at(0))
        self.poller.follow_the_ledger()

    def reload(self, path):
        self.config = load_config(path)
        self.ledger.follow(self.config.settings, Roster().scan(self.config).principals, ledgers.at(self.now))
        self.poller.follow_the_ledger()

    async def run(self, seconds):
        for _ in range(seconds):
            await self.poller.tick()
            await self.poller._workers.drain()
            while self.upstream.seen:
                seen = self.upstream.seen.popleft()
                self.sent.append((self.now, seen.caller, seen.rpc.get("method", "index")))
            self.now += 1

    def times(self, method="index", caller=None):
        return [at for at, who, what in self.sent if what == method and caller in {None, who}]

    def gaps(self, method="index", caller=None):
        return [later - earlier for earlier, later in pairwise(self.times(method, caller))]


@pytest.fixture
def drive(configure, upstream, monkeypatch, stack):
    runner = stack.enter_context(asyncio.Runner())
    random.seed(1)

    def drive(*principals, **settings):
        drive = Drive(upstream, load_config(configure(*principals, **{"interval": "60s", **settings})))
        for module in jobs, moments, poller, turns, workers:
            monkeypatch.setattr(module, "time", drive)
        drive.start()
        stack.callback(lambda: runner.run(drive.poller.close()))
        drive.advance = lambda seconds: runner.run(drive.run(seconds))
        return drive

    return drive
