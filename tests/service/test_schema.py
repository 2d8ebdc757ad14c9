"""Schemathesis against the OpenAPI document. GRAPHMATCH_FUZZ sets the examples for each route."""

import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from jsonschema import validate
from schemathesis import GenerationMode
from schemathesis.checks import (
    content_type_conformance,
    not_a_server_error,
    response_schema_conformance,
    status_code_conformance,
)

EXAMPLES = int(os.environ.get("GRAPHMATCH_FUZZ", 4))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
OPERATION_IDS = """
    allocate jobs allocate_many release adopt job release_many start renew extend grow shrink
    replace tasks write inventory load reset explain find query queries follow events subscribers
    acknowledge unsubscribe set_status maintain sync check prune export_backup import_backup
    set_end pending_jobs explain_pending
    health readiness metrics caller schedule quotas set_quota delete_quota
"""
DESTRUCTIVE_OPERATIONS = (
    "DELETE /v1/jobs/{id}",
    "POST /v1/prune",
    "PUT /v1/backup",
    "PUT /v1/cluster",
    "DELETE /v1/cluster",
)


def list_operations(service):
    schema = schemathesis.openapi.from_dict(service.app.openapi())
    operations = [result.ok() for result in schema.get_all_operations()]
    # The stream has no end to wait for. /v1/events/page takes the same parameters.
    operations = [operation for operation in operations if operation.label != "GET /v1/events"]
    return sorted(
        operations,
        key=lambda operation: (
            DESTRUCTIVE_OPERATIONS.index(operation.label)
            if operation.label in DESTRUCTIVE_OPERATIONS
            else -1
        ),
    )


def test_operation_ids_are_stable(service):
    paths = service.app.openapi()["paths"].values()
    operation_ids = [operation["operationId"] for path in paths for operation in path.values()]
    assert sorted(operation_ids) == sorted(OPERATION_IDS.split())


def send_case(admin, case):
    if isinstance(case.body, dict) and isinstance(case.body.get("wait"), int | float):
        case.body["wait"] = min(case.body["wait"], 0.01)
    headers = {"Authorization": admin.headers["Authorization"]}
    return case.call_and_validate(str(admin.base_url), headers=headers, checks=CHECKS)


def test_fuzzed_requests_conform_to_the_schema(small, service, admin, subtests):
    small.allocate({"rspec": "Node", "duration": "1h"}, lease="1h")
    for operation in list_operations(service):
        cases = operation.as_strategy() | operation.as_strategy(GenerationMode.NEGATIVE)

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(cases)
        def fuzz_operation(case):
            if len(str(case.path_parameters.get("id", "?"))) % 2 == 0:
                case.path_parameters["id"] = "j1"  # or else nearly every call would end at 404
            send_case(admin, case)

        with subtests.test(operation.label):
            fuzz_operation()


def test_openapi_examples_succeed_and_conform_to_the_schema(small, service, admin):
    document, inventory = service.app.openapi(), small.inventory()
    schemas = document["components"]["schemas"]
    for name, schema in schemas.items():
        for example in schema.get("examples", ()):
            validate(example, {"$ref": f"#/components/schemas/{name}", **document})
    request = {"tasks": {"min": 1, "max": 4}, "rspec": "Node", "duration": "1h"}
    names = {"id": "j1", "name": "scheduler", "format": "r"}
    for operation in list_operations(service):
        if operation.label == "PUT /v1/backup":
            continue  # it has no example
        if operation.label == "GET /v1/pending/{id}":
            small.sync([("JobId=j1 JobState=PENDING Reason=Priority", "jobs.txt")])
        if "/jobs" in operation.path or operation.path == "/v1/cluster":
            small.reset()
            small.load(inventory)
            if operation.label != "PUT /v1/jobs/{id}" and operation.path != "/v1/cluster":
                small.allocate(request, lease="1h")
                small.shrink("j1", "node[0-1]")
        path = {key: value for key, value in names.items() if f"{{{key}}}" in operation.path}
        content = operation.definition.raw.get("requestBody", {}).get("content", {})
        body = {}
        for media_type, described in content.items():
            schema = schemas.get(described["schema"].get("$ref", "").rpartition("/")[2])
            example = schema["examples"][0] if schema else described["example"]
            body = {"body": example, "media_type": media_type}
        response = send_case(admin, operation.Case(path_parameters=path, **body))
        assert response.status_code < 300, (operation.label, response.text)
