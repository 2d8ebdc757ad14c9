"""The table of all sbatch options, and of the commonly used salloc and srun options."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Effect = Literal["matched", "kept", "refused"]


class Option(NamedTuple):
    """A Slurm option. An `optional` value must follow `=`, as in `--exclusive=user`."""

    name: str
    short: str | None
    value: Literal["none", "required", "optional"]
    effect: Effect

    @property
    def flags(self) -> tuple[str, ...]:
        return (f"--{self.name}", f"-{self.short}") if self.short else (f"--{self.name}",)


def _parse_option_table(effect: Effect, table: str) -> Iterator[Option]:
    for short, name, suffix in re.findall(r"(?:(\w)/)?([\w-]+)([=?]?)", table):
        value: Literal["none", "required", "optional"] = (
            "required" if suffix == "=" else "optional" if suffix else "none"
        )
        yield Option(name, short or None, value, effect)


# A letter before `/` is the short form. `=` marks a value, and `?` an optional one.
OPTIONS = (
    *_parse_option_table(
        "matched",
        """N/nodes= n/ntasks= ntasks-per-node= tasks-per-node= ntasks-per-gpu= ntasks-per-socket=
        ntasks-per-core= use-min-nodes spread-job contiguous O/overcommit c/cpus-per-task=
        cpus-per-gpu= mincpus= hint= sockets-per-node= cores-per-socket= threads-per-core=
        B/extra-node-info= G/gpus= gpus-per-node= gpus-per-socket= gpus-per-task= gres= gres-flags=
        tres-per-task= mem= mem-per-cpu= mem-per-gpu= tmp= t/time= time-min= b/begin= deadline=
        reservation= p/partition= w/nodelist= x/exclude= C/constraint= prefer= L/licenses=
        exclusive? switches= m/distribution=""",
    ),
    *_parse_option_table(
        "kept",
        """A/account= acctg-freq= a/array= D/chdir= comment= container= container-id=
        container-type= cpu-bind= cpu-freq= delay-boot= d/dependency= e/error= export= export-file=
        extra= get-user-env? gid= gpu-bind= gpu-freq= H/hold ignore-pbs i/input= J/job-name=
        kill-on-invalid-dep= mail-type= mail-user= max-pids= mem-bind= mem-update= mpi= nice?
        k/no-kill? no-requeue oom-kill-step? open-mode= o/output= s/oversubscribe parsable priority=
        profile= propagate? pty? q/qos= Q/quiet reboot requeue? resv-ports? runtime= signal= stepmgr
        tres-bind= uid= v/verbose W/wait wait-all-nodes= wckey= wrap= x11?""",
    ),
    *_parse_option_table(
        "refused",
        """batch= bb= bbf= cluster-constraint= M/clusters= consolidate-segments S/core-spec=
        mcs-label= network= F/nodefile= resources= segment= spread-segments test-only
        thread-spec=""",
    ),
)

# The matched options that sbatch carries over to the later components of a heterogeneous job.
INHERITED_OPTIONS = frozenset(
    {"begin", "deadline", "exclude", "mem", "prefer", "reservation", "time", "time-min"}
)
MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
