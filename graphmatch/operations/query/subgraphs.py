"""A job and its resources as py2neo's objects."""

from typing import Any

lazy from py2neo import Node, Relationship, Subgraph

from graphmatch.model.errors import UnknownJob
from graphmatch.operations.transactions import TransactionManager
from graphmatch.store.queries import TIMEOUT
from graphmatch.store.repositories.survey import SurveyRepository


def read_job_subgraph(transactions: TransactionManager, job_id: str) -> Any:
    """Return the job `job_id` as a py2neo Subgraph, which is not bound to the database."""
    graph = transactions.run_read_transaction(
        lambda uow: SurveyRepository(uow.transaction).fetch_job_graph(job_id), timeout=TIMEOUT
    )
    if not graph["nodes"]:
        raise UnknownJob(f'there is no job "{job_id}".')
    nodes = {}
    for stored in graph["nodes"]:
        nodes[stored["id"]] = node = Node(*stored["labels"])
        node.update(stored["properties"])
    edges = []
    for stored in graph["edges"]:
        edges.append(Relationship(nodes[stored["source"]], stored["type"], nodes[stored["target"]]))
        edges[-1].update(stored["properties"])
    return Subgraph(nodes.values(), edges)
