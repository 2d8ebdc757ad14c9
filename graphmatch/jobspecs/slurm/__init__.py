"""Translate Slurm options, from a command line or a batch script, into a request."""

from graphmatch.jobspecs.slurm.arguments import is_slurm_request
from graphmatch.jobspecs.slurm.options import OPTIONS, Option
from graphmatch.jobspecs.slurm.site import Site
from graphmatch.jobspecs.slurm.translation import translate_request

__all__ = ["OPTIONS", "Option", "Site", "is_slurm_request", "translate_request"]
