"""The workbench: one page at the service's root, and the routes that only it calls."""

from graphmatch.service.auth import create_router
from graphmatch.service.workbench import files, lessons, views

router = create_router()
for _module in (files, views, lessons):
    router.include_router(_module.router)
