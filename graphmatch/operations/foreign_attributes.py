"""Sets aside a Flux user's own `policy` or `layout`, which the jobspec reader cannot recognize."""

from dataclasses import replace

from graphmatch.model.errors import InputError
from graphmatch.model.request import Alternative, Request
from graphmatch.search.layouts import get_layout
from graphmatch.search.policies import get_policy


def drop_foreign_plugins(request: Request) -> Request:
    """Return `request` without a policy or layout that is unknown and may be the user's own key.

    The reader leaves such a key among the attributes too, where it stays.
    """
    system = request.attributes.get("system")
    if type(system) is not dict:
        return request
    for key, get_plugin in (("policy", get_policy), ("layout", get_layout)):
        name = request.policy if key == "policy" else request.alternatives[0].layout
        if name is None or str(system.get(key)).strip().lower() != name:
            continue
        try:
            get_plugin(name)
        except InputError as error:
            warning = f'"{key}" in attributes.system has no effect on the match: {error.message}'
            request = replace(request, warnings=(*request.warnings, warning))
            if key == "policy":
                request = replace(request, policy=None)
            else:
                layout = Alternative(()).layout
                alternatives = (replace(item, layout=layout) for item in request.alternatives)
                request = replace(request, alternatives=tuple(alternatives))
    return request
