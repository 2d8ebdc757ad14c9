"""One pass over a caller's queue: the core on a working set, and the transaction around it."""

from graphmatch.operations.scheduling.pending_orders import PendingOrder, Refusal
from graphmatch.operations.scheduling.scheduler import PassResult, Scheduler, StartedJob
from graphmatch.operations.scheduling.stored_pass import schedule_orders

__all__ = ["PassResult", "PendingOrder", "Refusal", "Scheduler", "StartedJob", "schedule_orders"]
