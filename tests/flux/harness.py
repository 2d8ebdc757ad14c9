"""Plays the broker module's part for a `FluxScheduler` on the tests' database."""

import itertools

import graphmatch
from graphmatch.flux import messages
from graphmatch.flux.nodes import read_part_masks
from graphmatch.flux.scheduler import MAX_RETRY_SECONDS, FluxScheduler
from graphmatch.flux.settings import Settings
from graphmatch.formats.hostlists import compress_ids
from tests.flux.documents import make_jobspec


class Instance:
    """Each method sends one message. `step` lets the scheduler act, and collects its replies."""

    def __init__(self, document, connect=graphmatch.connect, name="test", **settings):
        self.document, self.connect, self.name = document, connect, name
        self.settings = Settings(**settings)
        self.running, self.denied, self.annotations, self.answers = {}, {}, {}, {}
        self.backfilled, self.status = {}, None
        self._serials = itertools.count()
        self.scheduler, self.now = None, 0
        self.reload()

    def reload(self):
        """Start a new scheduler, which knows only the running jobs."""
        if self.scheduler:
            self.scheduler.shut_down()
        jobs = [messages.RunningJob(id, f"f{id}", 0, R) for id, R in self.running.items()]
        hello = messages.Hello(self.name, self.document, jobs)
        self.scheduler = FluxScheduler(
            hello, self.settings, self.connect, self._handle_reply, lambda: self.now
        )
        return self

    def submit(self, flux_id, resources=1, priority=16, userid=0, **system):
        jobspec = resources if isinstance(resources, dict) else make_jobspec(resources, **system)
        serial = next(self._serials)
        return self.send(messages.Alloc(flux_id, f"f{flux_id}", userid, priority, jobspec, serial))

    def free(self, flux_id, ranks=None):
        if ranks is None:
            del self.running[flux_id]
        return self.send(messages.Free(flux_id, ranks))

    def update_resources(self, ranks="0-1", down="", expiration=0):
        return self.send(messages.Resources(ranks, down, expiration))

    def check_feasibility(self, resources=1, **system):
        self.send(messages.Feasibility(-1, make_jobspec(resources, **system))).step()
        return self.answers.pop(-1)

    def set_expiration(self, flux_id, expiration):
        self.send(messages.Expiration(-1, flux_id, expiration)).step()
        return self.answers.pop(-1)

    def send(self, message):
        self.scheduler.receive(message)
        return self

    def step(self, count=1, seconds=MAX_RETRY_SECONDS):
        for _ in range(count):
            self.now += seconds
            self.scheduler.run_step()
        return self

    def get_ranks(self, flux_id):
        return compress_ids(sorted({rank for rank, _ in read_part_masks(self.running[flux_id])}))

    def get_execution(self, flux_id):
        return self.running[flux_id]["execution"]

    def _handle_reply(self, reply):
        match reply["type"]:
            case "start":
                assert reply["id"] not in self.running
                self.running[reply["id"]] = reply["R"]
                self.backfilled[reply["id"]] = reply["backfill"]
            case "deny":
                self.denied[reply["id"]] = reply["note"]
            case "annotate":
                self.annotations[reply["id"]] = reply["annotations"]
            case "answer":
                self.answers[reply["serial"]] = reply["error"]
            case "status":
                assert "internal error" not in reply["status"]
                self.status = reply["status"]
