"""The Flux broker module: relays RFC 27 to a worker process, and never waits for it.

Flux runs this file in its own Python, which may be much older than graphmatch's. So it imports only
the standard library and Flux's bindings. `messages.py` describes the protocol.

The module keeps all that Flux has told it, so that it can start a new worker at any time.
"""

import errno
import itertools
import json
import os
import secrets
import shlex
import socket
import subprocess
import syslog
import time
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Tuple
from urllib.parse import unquote

import flux.kvs
from flux.constants import FLUX_POLLIN, FLUX_POLLOUT
from flux.idset import IDset
from flux.job import JobID
from flux.resource import ResourcePool
from flux.scheduler import Scheduler

INSTANCE_KEY = "graphmatch.instance"  # in the KVS, which lasts as long as the instance's jobs
ALLOC_SUCCESS = 0  # the type of a response in RFC 27
ANSWER_TIMEOUT_SECONDS = 3.0
START_TIMEOUT_SECONDS = 120.0
STOP_TIMEOUT_SECONDS = 10.0
TICK_SECONDS = 1.0

Document = Dict[str, Any]


class Worker:
    """A worker process. Its messages are buffered, and sent when its socket accepts them."""

    def __init__(
        self,
        handle: Any,
        command: List[str],
        environment: Dict[str, str],
        on_replies: Callable[[List[Document]], None],
    ) -> None:
        self.socket, worker_socket = socket.socketpair()
        with worker_socket:
            descriptor = worker_socket.fileno()
            self.process = subprocess.Popen(
                command, stdin=descriptor, stdout=descriptor, env=environment
            )
        self.socket.setblocking(False)
        self._on_replies = on_replies
        self._input, self._output = bytearray(), bytearray()
        self._reader = handle.fd_watcher_create(self.socket.fileno(), self.read, FLUX_POLLIN)
        self._writer = handle.fd_watcher_create(self.socket.fileno(), self._write, FLUX_POLLOUT)
        self._reader.start()

    def send(self, message: Document) -> None:
        if not self._output:
            self._writer.start()
        self._output += json.dumps(message).encode() + b"\n"

    def read(self, *_: Any) -> None:
        try:
            chunk = self.socket.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        if not chunk:
            self._reader.stop()
        *lines, self._input = (self._input + chunk).split(b"\n")
        self._on_replies([json.loads(line) for line in lines])

    def _write(self, *_: Any) -> None:
        try:
            del self._output[: self.socket.send(self._output)]
        except BlockingIOError:
            return
        except OSError:
            self._output.clear()
        if not self._output:
            self._writer.stop()

    def stop(self) -> None:
        """Let the worker write the last releases, and kill it if that takes too long."""
        self._reader.stop()
        self._writer.stop()
        try:
            self.socket.settimeout(STOP_TIMEOUT_SECONDS)
            self.socket.sendall(self._output)
            self.socket.shutdown(socket.SHUT_WR)
            while self.socket.recv(1 << 16):
                pass
        except OSError:
            pass
        self.socket.close()
        self.process.kill()
        self.process.wait()


class GraphmatchScheduler(Scheduler):  # type: ignore[misc]
    _pending_args: List[str]

    def __init__(self, handle: Any, *arguments: str) -> None:
        super().__init__(handle, *arguments)
        # The base class leaves the arguments that it does not know in `_pending_args`.
        values = dict(argument.partition("=")[::2] for argument in self._pending_args)
        self._pending_args = []
        if "python" not in values:
            raise ValueError("python=PATH must name the Python in which graphmatch is installed")
        self._command = [unquote(values.pop("python")), "-P", "-m", "graphmatch.flux.worker"]
        self._environment = dict(os.environ)
        if "environment" in values:
            self._environment.update(
                json.loads(Path(unquote(values.pop("environment"))).read_text())
            )
        self._environment["PYTHONPATH"] = str(Path(__file__).parents[2])
        self._command += [f"{key}={value}" for key, value in values.items()]
        self._serials = itertools.count()
        self._requests: Dict[int, Tuple[Any, Document]] = {}  # with the `alloc` message, by job id
        self._running: Dict[int, Document] = {}
        self._questions: Dict[int, Tuple[Any, Document, float]] = {}  # with a deadline, by serial
        self._all_ranks = IDset()  # including those that have left the instance
        self._unusable_ranks = IDset()
        self._starts: List[Tuple[Any, Document]] = []  # each request with its response
        self._status: Optional[str] = None
        self._instance: Optional[str] = None  # None until Flux has listed the running jobs
        self._worker = Worker(handle, self._command, self._environment, self._handle_replies)
        self._worker.socket.settimeout(START_TIMEOUT_SECONDS)
        self._worker.read()
        self._worker.socket.setblocking(False)
        if self._status != "starting":
            self._worker.stop()
            raise ValueError(self._status or f"{self._command[0]} could not start graphmatch")
        self._timer = handle.timer_watcher_create(0.0, self._handle_tick, repeat=TICK_SECONDS)
        self._timer.start()

    def run(self) -> None:
        # At shutdown, Flux unloads only the modules that its configuration names.
        unload = f"flux module remove --force {shlex.quote(self.name)}"
        try:
            self.handle.rpc("runat.push", {"name": "rc3", "commands": [unload]}).get()
            super().run()
        finally:
            self._worker.stop()

    # Flux's requests

    def hello(self, jobid: int, priority: int, userid: int, t_submit: float, R: Any) -> None:
        super().hello(jobid, priority, userid, t_submit, R)  # raises if a rank is unknown
        self._remove_from_pool([jobid])
        document = R.to_dict()
        document.pop("scheduling", None)
        try:
            # `R` has the original expiration. The job manager knows of updates, until the job ends.
            job = self.handle.rpc("job-manager.getattr", {"id": jobid, "attrs": ["R"]}).get()
            document["execution"]["expiration"] = job["R"]["execution"]["expiration"]
        except (OSError, KeyError):
            pass
        name = JobID(jobid).f58plain
        self._running[jobid] = {"id": jobid, "name": name, "userid": userid, "R": document}

    def resource_update(self) -> None:
        ranks, down = self.resources.impl.ranks(), self.resources.copy_down().ranks
        self._all_ranks = self._all_ranks | ranks
        self._unusable_ranks = (self._all_ranks - ranks) | down
        self._send_message(
            "resources", ranks=str(ranks), down=str(down), expiration=self.resources.expiration
        )

    def alloc(
        self, request: Any, jobid: int, priority: int, userid: int, t_submit: float, jobspec: Any
    ) -> None:
        message = {"id": jobid, "name": JobID(jobid).f58plain, "userid": userid}
        message.update(priority=priority, jobspec=jobspec, serial=next(self._serials))
        self._requests[jobid] = request, message
        self._send_message("alloc", **message)

    def cancel(self, jobid: int) -> None:
        if jobid in self._requests:
            self._requests.pop(jobid)[0].cancel()
            self._send_message("cancel", id=jobid)

    def prioritize(self, jobs: List[List[int]]) -> None:
        for jobid, priority in jobs:
            if jobid in self._requests:
                self._requests[jobid][1]["priority"] = priority
        self._send_message("prioritize", jobs=jobs)

    def _handle_free(self, msg: Any) -> None:
        """Replace the base class's handler, which expands every R to its cores."""
        payload, ranks = msg.payload, None
        jobid = payload["id"]
        if self.log.level >= syslog.LOG_DEBUG:
            suffix = " (final)" if payload.get("final") else ""
            self.log.debug(
                f"free: {JobID(jobid).f58}: {_summarize_resources(payload['R'])}{suffix}"
            )
        if payload.get("final"):
            self._running.pop(jobid, None)
        else:
            ranks = _read_ranks(payload["R"])
            if jobid in self._running:
                remaining = ResourcePool(self._running[jobid]["R"])
                remaining.remove_ranks(ranks)
                self._running[jobid]["R"] = remaining.to_dict()
        self._send_message("free", id=jobid, ranks=None if ranks is None else str(ranks))

    def _handle_resource_status(self, msg: Any) -> None:
        """Put the running jobs in the pool only for this request, which is rare."""
        level, self.log.level = self.log.level, "warning"  # the pool logs each job as a `hello`
        ranks = self.resources.impl.ranks()
        for jobid, job in self._running.items():
            pool = ResourcePool(job["R"])
            pool.remove_ranks(pool.impl.ranks() - ranks)
            self.resources.register_alloc(jobid, pool)
        self.log.level = level
        super()._handle_resource_status(msg)
        self._remove_from_pool(list(self._running))

    def _remove_from_pool(self, jobids: List[int]) -> None:
        level, self.log.level = self.log.level, "warning"  # the pool logs each job as a `free`
        for jobid in jobids:
            self.resources.free(jobid)
        self.log.level = level

    def feasibility_check(self, msg: Any, jobspec: Any) -> None:
        self._send_question(msg, "feasibility", jobspec=jobspec)

    def expiration(self, msg: Any, jobid: int, expiration: float) -> None:
        self._send_question(msg, "expiration", id=jobid, expiration=expiration)

    def stats_get(self) -> Document:
        return {
            "status": self._status,
            "instance": self._instance,
            "worker_pid": self._worker.process.pid,
            "pending_jobs": len(self._requests),
            "running_jobs": len(self._running),
        }

    # The worker

    def _send_message(self, message_type: str, **fields: Any) -> None:
        if self._instance is not None:
            self._worker.send(dict(fields, type=message_type))

    def _send_question(self, msg: Any, message_type: str, **fields: Any) -> None:
        serial = next(self._serials)
        self._questions[serial] = msg, fields, time.monotonic() + ANSWER_TIMEOUT_SECONDS
        self._send_message(message_type, serial=serial, **fields)

    def _answer_question(self, serial: int, error: Optional[str]) -> None:
        msg, fields, _ = self._questions.pop(serial)
        if error:
            self.handle.respond_error(msg, errno.EINVAL, error)
            return
        if fields.get("id") in self._running:
            self._running[fields["id"]]["R"]["execution"]["expiration"] = fields["expiration"]
        self.handle.respond(msg, None)

    def _handle_tick(self, *_: Any) -> None:
        """Say yes to the questions that have waited too long, and replace a worker that ended."""
        for serial, (_msg, _fields, deadline) in list(self._questions.items()):
            if deadline < time.monotonic():
                self._answer_question(serial, None)
        if self._instance is None:
            self._instance = self._read_instance()
            self._send_state()
        elif self._worker.process.poll() is not None:
            self.log.error(f"the worker ended with status {self._worker.process.returncode}")
            for serial in list(self._questions):
                self._answer_question(serial, None)
            try:
                worker = Worker(self.handle, self._command, self._environment, self._handle_replies)
            except OSError as error:
                self._status = f"cannot start a worker: {error}"
                return
            self._worker.stop()
            self._worker, self._status = worker, "starting"
            self._send_state()

    def _read_instance(self) -> str:
        """Return the name that marks this instance's jobs in the graph."""
        if not flux.kvs.exists(self.handle, INSTANCE_KEY):
            flux.kvs.put(self.handle, INSTANCE_KEY, "i" + secrets.token_hex(4))
            flux.kvs.commit(self.handle)
        return str(flux.kvs.get(self.handle, INSTANCE_KEY))

    def _send_state(self) -> None:
        jobs = list(self._running.values())
        self._send_message("hello", instance=self._instance, R=self.resources.to_dict(), jobs=jobs)
        self.resource_update()
        for _, message in self._requests.values():
            self._send_message("alloc", **message)

    def _handle_replies(self, replies: List[Document]) -> None:
        for reply in replies:
            self._handle_reply(reply)
        self._commit_starts()

    def _handle_reply(self, reply: Document) -> None:
        reply_type = reply["type"]
        if reply_type == "status":
            self._status = reply["status"]
        elif reply_type == "log":
            getattr(self.log, reply["level"])(reply["text"].replace("%", "%%"))  # a printf format
        elif reply_type == "answer":
            if reply["serial"] in self._questions:
                self._answer_question(reply["serial"], reply["error"])
        elif reply["id"] in self._requests:
            request, message = self._requests[reply["id"]]
            if message["serial"] != reply["serial"]:
                return
            if reply_type == "annotate":
                request.annotate({"sched": reply["annotations"]})
                return
            del self._requests[reply["id"]]
            if reply_type == "deny":
                request.deny(reply["note"])
            else:
                self._start_job(request, message, reply)

    def _start_job(self, request: Any, message: Document, reply: Document) -> None:
        jobid, document = message["id"], reply["R"]
        if len(self._unusable_ranks) and len(_read_ranks(document) & self._unusable_ranks):
            # A rank has gone down during the pass.
            self._send_message("cancel", id=jobid)
            self.alloc(
                request, jobid, message["priority"], message["userid"], 0, message["jobspec"]
            )
            return
        self._running[jobid] = {
            "R": document,
            **{key: message[key] for key in ("id", "name", "userid")},
        }
        annotations = {"resource_summary": _summarize_resources(document)}
        if reply["backfill"] is not None:
            annotations["backfill"] = JobID(reply["backfill"]).f58
        request.success(document, {"sched": annotations})

    def alloc_success(self, msg: Any, R: Document, annotations: Document) -> None:
        """Buffer the response, so that the jobs of one pass share a KVS commit."""
        response = {"id": msg.payload["id"], "type": ALLOC_SUCCESS, "R": R}
        self._starts.append((msg, dict(response, annotations=annotations)))

    def _commit_starts(self) -> None:
        starts, self._starts = self._starts, []
        if starts:
            for _, response in starts:
                flux.kvs.put(self.handle, JobID(response["id"]).kvs + ".R", response["R"])
            flux.kvs.commit_async(self.handle).then(self._respond_to_starts, starts)

    def _respond_to_starts(self, future: Any, starts: List[Tuple[Any, Document]]) -> None:
        try:
            future.get()
        except OSError as error:
            self.log.error(f"cannot commit the R of {len(starts)} jobs to the KVS: {error}")
            self.stop_error()
            return
        for msg, response in starts:
            self.handle.respond(msg, response)


def _read_ranks(document: Document) -> Any:
    return IDset(",".join(entry["rank"] for entry in document["execution"]["R_lite"]))


def _summarize_resources(document: Document) -> str:
    """Return the R `document` in the form `rank[0-1]/core[0-3],gpu0`."""

    def format_ids(name: str, ids: str) -> str:
        return name + (ids if ids.isdigit() else f"[{ids}]")

    return " ".join(
        format_ids("rank", entry["rank"])
        + "/"
        + ",".join(format_ids(name, ids) for name, ids in entry["children"].items())
        for entry in document["execution"]["R_lite"]
    )


def mod_main(handle: Any, *arguments: str) -> None:
    GraphmatchScheduler(handle, *arguments).run()
